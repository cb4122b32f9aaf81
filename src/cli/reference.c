#include "cli/reference.h"

#include "base/parse.h"
#include "cli/message.h"

#include <stdio.h>

typedef void command_printer(const struct command *command);
typedef void flag_printer(const struct command *command, const struct flag *flag);

static void for_each_command(command_printer *print)
{
    for (const struct command_group *group = command_groups; group->title; group++)
        for (const struct command *const *command = group->commands; *command; command++)
            if (!(*command)->is_internal)
                print(*command);
}

static void for_each_flag(const struct command *command, flag_printer *print)
{
    for (const struct flag *const *table = command->flags; *table; table++)
        for (const struct flag *flag = *table; flag->name; flag++)
            if (flag->about)
                print(command, flag);
}

static void print_name(const struct command *command)
{
    printf(" %s", command->name);
}

static void print_bash_flag(const struct command *command, const struct flag *flag)
{
    (void)command;
    printf(" --%s", flag->name);
}

static void print_bash_case(const struct command *command)
{
    printf("    %s) choices='--help", command->name);
    for_each_flag(command, print_bash_flag);
    puts("' ;;");
}

// Anything that is no command or flag is left to the shell, which offers files.
static void print_bash(void)
{
    printf("_warpline() {\n    local word=${COMP_WORDS[COMP_CWORD]} choices=\n    COMPREPLY=()\n"
           "    case ${COMP_WORDS[1]} in\n");
    for_each_command(print_bash_case);
    printf("    esac\n    if ((COMP_CWORD == 1)); then\n        choices='help");
    for_each_command(print_name);
    puts("'\n    elif [[ $word != -* ]]; then\n        return\n    fi\n"
         "    COMPREPLY=($(compgen -W \"$choices\" -- \"$word\"))\n}\n"
         "complete -o default -F _warpline warpline");
}

static int run_completion(const struct arguments *arguments)
{
    int shell;
    struct error *err = parse_choice(str_from(arguments->operands.items[0]),
                                     (const char *const[]){"bash", "zsh", NULL}, &shell);
    if (err)
        return say_error(error_wrap(err, "completion"));
    if (shell)
        puts("autoload -U +X bashcompinit && bashcompinit");
    print_bash();
    return 0;
}

static void print_roff(const char *before, const char *text)
{
    fputs(before, stdout);
    for (; text && *text; text++)
        fputs(*text == '-' ? "\\-" : *text == '\\' ? "\\e" : (char[]){*text, '\0'}, stdout);
}

static void print_manual_flag(const struct command *command, const struct flag *flag)
{
    (void)command;
    printf(flag->letter ? ".TP\n\\fB\\-%c, " : ".TP\n\\fB", flag->letter);
    print_roff("\\-\\-", flag->name);
    print_roff(flag->value == VALUE_REQUIRED ? "\\fR "
               : flag->placeholder           ? "\\fR="
                                             : "\\fR",
               flag->placeholder);
    print_roff("\n\\&", flag->about);
    puts(".");
}

static void print_manual_command(const struct command *command)
{
    print_roff(".SS warpline ", command->name);
    print_roff(" ", command->operands);
    print_roff("\n", command->about);
    puts(".");
    for_each_flag(command, print_manual_flag);
}

static int run_manual(const struct arguments *arguments)
{
    (void)arguments;
    puts(
        ".TH WARPLINE 1 \"\" \"warpline " WARPLINE_VERSION "\"\n.SH NAME\n"
        "warpline \\- a GPU profiler for jobs in containers and clusters\n.SH SYNOPSIS\n"
        ".B warpline\nCOMMAND [flags] [operands]\n.SH DESCRIPTION\n"
        "Records a job's CUDA and NVTX activity, and reads such traces, nsys's SQLite exports and\n"
        "PyTorch's. Whatever goes wrong with profiling, the job runs once, with its own input,\n"
        "output, signals and exit status. Flags keep nsys's spelling.\n.SH COMMANDS");
    for_each_command(print_manual_command);
    puts(".SH EXIT STATUS\n"
         "A command that runs a job ends as the job did, or with 127 (not found) or 126 (not\n"
         "executable). The others exit 0, 1 on failure, or 2 on wrong usage.\n.SH ENVIRONMENT\n"
         ".TP\n.B WARPLINE_DIR\nWhere sessions live.\n"
         ".TP\n.B WARPLINE_CUPTI\nThe CUPTI library to load, if the job has not loaded one.\n"
         ".TP\n.B WARPLINE_NSYS\nThe nsys to drive.\n"
         ".TP\n.B WARPLINE_LOG\nA file that also gets warpline's messages.\n"
         ".SH SEE ALSO\nThe pages under share/doc/warpline/docs, beside the program's bin folder.");
    return 0;
}

static const struct command completion_command = {
    .name = "completion",
    .operands = "bash|zsh",
    .about = "Print shell completion, to be sourced",
    .run = run_completion,
};

static const struct command manual_command = {
    .name = "manual",
    .about = "Print the manual page, in roff",
    .is_internal = true,
    .run = run_manual,
};

const struct command *const reference_commands[] = {&completion_command, &manual_command, NULL};
