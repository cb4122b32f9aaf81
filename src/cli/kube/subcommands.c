#include "cli/kube/subcommands.h"

#include "cli/help.h"
#include "cli/message.h"
#include "cli/recording/commands.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>

const struct command *find_subcommand(const struct command *const *commands, const char *name)
{
    while (*commands && strcmp((*commands)->name + strlen("kube "), name) != 0)
        commands++;
    return *commands;
}

int run_subcommand(const struct command *command, char **words)
{
    CLEANUP(arguments_deinit) struct arguments arguments = {0};
    struct error *err = arguments_parse(&arguments, command->flags, command->runs_job, words + 1);
    if (!err && arguments.operands.count && !command->operands)
        err = error_usage("unexpected '%s'", arguments.operands.items[0]);
    if (err)
        return say_error(error_wrap(err, "%s", command->name));
    if (arguments.wants_help) {
        print_command_help(command);
        return EXIT_SUCCESS;
    }
    int status = command->run(&arguments);
    if (!command->runs_job && (fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS)
        return say_error(error_system(errno ? errno : EIO, "cannot write to standard output"));
    return status;
}

struct error *parse_profile_flags(char **words, struct arguments *arguments)
{
    TRY(arguments_parse(arguments, profile_command.flags, false, words));
    if (arguments->operands.count || arguments->wants_help)
        return error_usage("unexpected '%s': only the flags of `warpline profile` belong here",
                           arguments->wants_help ? "--help" : arguments->operands.items[0]);
    return NULL;
}
