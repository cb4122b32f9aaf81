#include "remote/waiting.h"

#include "base/file.h"
#include "base/map.h"
#include "base/program.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#define PORT_VARIABLE "NV_NSIGHT_INJECTION_PORT_BASE="

enum {
    USUAL_BASE = 49152,
    PORTS_ABOVE_BASE = 1024 // Far more than --max-connections ever is.
};

static struct str read_of_process(const char *pid, const char *file, struct text *content)
{
    char path[320];
    snprintf(path, sizeof path, "/proc/%s/%s", pid, file);
    text_clear(content);
    error_destroy(file_read(path, 64 << 20, content));
    return (struct str){text_chars(content), content->length};
}

static void add_listeners(struct str table, struct map *port_by_inode)
{
    enum {
        ADDRESS_FIELD = 1,
        STATE_FIELD = 3,
        INODE_FIELD = 9
    };
    for (struct str line; str_next_item(&table, '\n', &line);) {
        struct str fields[INODE_FIELD + 1];
        size_t count = 0;
        while (count <= INODE_FIELD && str_next_item(&line, ' ', &fields[count]))
            count += fields[count].length > 0;
        if (count <= INODE_FIELD || !str_is(fields[STATE_FIELD], "0A"))
            continue;
        const char *colon = memchr(fields[ADDRESS_FIELD].bytes, ':', fields[ADDRESS_FIELD].length);
        error_destroy(map_put(port_by_inode, strtoull(fields[INODE_FIELD].bytes, NULL, 10),
                              colon ? strtoul(colon + 1, NULL, 16) : 0));
    }
}

// The job's own ports, such as a server's, lie outside the range.
static void list_ports(const char *pid, uint64_t base, struct map *port_by_inode,
                       struct text *lines)
{
    char path[320];
    snprintf(path, sizeof path, "/proc/%s/fd", pid);
    DIR *folder = opendir(path);
    CLEANUP(text_deinit) struct text name = {0};
    read_of_process(pid, "comm", &name);
    for (struct dirent *entry; folder && (entry = readdir(folder));) {
        char target[64] = "";
        if (readlinkat(dirfd(folder), entry->d_name, target, sizeof target - 1) < 0 ||
            !str_starts_with(str_from(target), "socket:["))
            continue;
        uint64_t inode = strtoull(target + strlen("socket:["), NULL, 10);
        const uint64_t *port = map_find(port_by_inode, inode);
        if (port && *port - base < PORTS_ABOVE_BASE)
            text_format(lines, "%d %s %.*s\n", (int)*port, pid,
                        (int)strcspn(text_chars(&name), "\n"), text_chars(&name));
        map_remove(port_by_inode, inode);
    }
    if (folder)
        closedir(folder);
}

void list_waiting_processes(struct text *lines)
{
    CLEANUP(text_deinit) struct text content = {0};
    CLEANUP(map_deinit) struct map port_by_inode = {0};
    add_listeners(read_of_process("self", "net/tcp", &content), &port_by_inode);
    add_listeners(read_of_process("self", "net/tcp6", &content), &port_by_inode);
    DIR *processes = opendir("/proc");
    for (struct dirent *entry; processes && (entry = readdir(processes));) {
        if (strtol(entry->d_name, NULL, 10) <= 0)
            continue;
        struct str variables = read_of_process(entry->d_name, "environ", &content);
        for (struct str variable; str_next_item(&variables, '\0', &variable);) {
            if (!str_starts_with(variable, PORT_VARIABLE))
                continue;
            uint64_t base = strtoull(variable.bytes + strlen(PORT_VARIABLE), NULL, 10);
            list_ports(entry->d_name, base ? base : USUAL_BASE, &port_by_inode, lines);
        }
    }
    if (processes)
        closedir(processes);
}

void find_ncu_version(struct text *version)
{
    CLEANUP(text_deinit) struct text found = {0};
    const char *ncu = program_find("ncu", NULL, &found) ? found.bytes : "/usr/local/cuda/bin/ncu";
    CLEANUP(program_result_deinit) struct program_result result = {0};
    if (is_program(ncu))
        error_destroy(program_run((const char *[]){ncu, "--version", NULL},
                                  deadline_after(5 * SECONDS), &result));
    const char *line = strstr(text_chars(&result.output), "Version ");
    if (line)
        text_append(version, (struct str){line, strcspn(line, "\r\n")});
}
