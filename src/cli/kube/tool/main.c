#include "cli/kube/tool/commands.h"
#include "cli/message.h"

int main(int count, char **words)
{
    static const struct command *const commands[] = {&webhook_command, &manifest_command,
                                                     &inject_command, NULL};
    const struct command *command = count > 1 ? find_subcommand(commands, words[1]) : NULL;
    return command ? run_subcommand(command, words + 1)
                   : say_error(error_usage("this is a part of `warpline kube`"));
}
