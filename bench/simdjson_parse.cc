// Prints the seconds that simdjson takes to parse a file that is already in memory, with a parser
// that has parsed it before.
#include <chrono>
#include <cstdio>
#include <simdjson.h>

int main(int count, char **words)
{
    if (count != 2)
        return 2;
    simdjson::padded_string text = simdjson::padded_string::load(words[1]);
    simdjson::dom::parser parser;
    if (parser.parse(text).error())
        return 1;
    auto start = std::chrono::steady_clock::now();
    if (parser.parse(text).error())
        return 1;
    std::printf("%f\n",
                std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
}
