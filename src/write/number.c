#include "write/number.h"

#include <math.h>

void append_scaled(struct text *out, int64_t value, int decimals)
{
    char digits[32];
    char *end = digits + sizeof digits, *first = end;
    uint64_t rest = value < 0 ? -(uint64_t)value : (uint64_t)value;
    for (int place = 0; rest > 0 || place <= decimals; place++, rest /= 10) {
        if (place == decimals && decimals > 0)
            *--first = '.';
        *--first = (char)('0' + rest % 10);
    }
    if (value < 0)
        *--first = '-';
    text_append(out, (struct str){first, (size_t)(end - first)});
}

void append_integer(struct text *out, int64_t value)
{
    append_scaled(out, value, 0);
}

void append_rounded(struct text *out, double value, int decimals)
{
    static const double powers[] = {1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9};
    double scaled = fabs(value) * powers[decimals];
    if (!(scaled < 0x1p52)) {
        text_format(out, "%.*f", decimals, isfinite(value) ? value : 0);
        return;
    }
    double whole = floor(scaled);
    // A product that only looks like a tie is told apart by what the multiplication rounded off.
    bool goes_up = scaled - whole > 0.5 ||
                   (scaled - whole == 0.5 && fma(fabs(value), powers[decimals], -scaled) >= 0);
    int64_t rounded = (int64_t)whole + goes_up;
    append_scaled(out, value < 0 ? -rounded : rounded, decimals);
}
