#include "base/spelling.h"
#include "cli/kube/commands.h"
#include "cli/message.h"
#include "cli/recording/nsys/shim.h"
#include "cli/reference.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

const struct command_group command_groups[] = {
    {"Recording", recording_commands}, {"Reading", reading_commands},
#ifndef WARPLINE_NO_RECORDING
    {"Kubernetes", kube_commands},
#endif
    {"Diagnosis", doctor_commands},    {"Other machines", remote_commands},
    {"Shell", reference_commands},     {0},
};

struct error *find_command(const char *name, const struct command **out)
{
    struct spelling spelling = {.typed = str_from(name)};
    for (const struct command_group *group = command_groups; group->title; group++) {
        for (const struct command *const *command = group->commands; *command; command++) {
            if (strcmp((*command)->name, name) == 0) {
                *out = *command;
                return NULL;
            }
            spelling_offer(&spelling, (*command)->name);
        }
    }
    return spelling_error(&spelling, "command", "");
}

#ifdef WARPLINE_NO_RECORDING
int refuse_to_record(const struct arguments *arguments)
{
    (void)arguments;
    return say_error(error_new("recording needs Linux. To run this command on a Linux machine, "
                               "put `remote HOST` before it"));
}
#endif

static int run_command(const char *name, char **words)
{
    const struct command *command;
    struct error *err = find_command(name, &command);
    if (err)
        return say_error(err);
    CLEANUP(free_pointer) shim_words shimmed = {0};
#ifndef WARPLINE_NO_RECORDING
    err = is_called_as_nsys() ? add_nsys_defaults(name, words, &shimmed) : NULL;
#endif
    CLEANUP(arguments_deinit) struct arguments arguments = {0};
    if (!err)
        err = arguments_parse(&arguments, command->flags, command->runs_job,
                              shimmed.count ? shimmed.items : words);
    if (err)
        return say_error(error_wrap(err, "%s", name));
    if (arguments.wants_help) {
        print_command_help(command);
        return EXIT_SUCCESS;
    }
    // A job must inherit the signal settings untouched, and alone decides its exit status.
    if (command->runs_job)
        return command->run(&arguments);

    signal(SIGXFSZ, SIG_IGN); // A file size limit then gives an error that can be reported.
    int status;
#ifdef WARPLINE_NO_RECORDING
    status = command->run(&arguments);
#else
    if (arguments_value(&arguments, "every") || !run_for_pod(command, &arguments, &status))
        status = command->run(&arguments);
#endif
    if ((fflush(stdout) != 0 || ferror(stdout)) && status == EXIT_SUCCESS)
        return say_error(error_system(errno ? errno : EIO, "cannot write to standard output"));
    return status;
}

int main(int count, char **words)
{
    struct str first = str_from(count > 1 ? words[1] : NULL);
    if (str_is(first, "--version") || str_is(first, "-v") || str_is(first, "version")) {
        puts("warpline " WARPLINE_VERSION);
        return EXIT_SUCCESS;
    }
    bool wants_help = str_is(first, "help") || str_is(first, "--help") || str_is(first, "-h");
    if (wants_help && count > 2)
        return run_command(words[2], (char *[]){"--help", NULL});
    if (wants_help || count < 2) {
        print_overview(command_groups);
        return wants_help ? EXIT_SUCCESS : EXIT_USAGE;
    }
    return run_command(words[1], words + 2);
}
