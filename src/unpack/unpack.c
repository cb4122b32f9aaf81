// ARCHIVE FOLDER HASH: checks itself against HASH, and unpacks into FOLDER/HASH. So the far side
// needs no tar, gzip or checksum tool. Each file appears whole, and two may run at once.
#include "unpack/archive.h"

#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

static void write_member(struct archive_member member, const char *packed)
{
    for (char *slash = member.path; (slash = strchr(slash, '/')); *slash++ = '/') {
        *slash = '\0';
        mkdir(member.path, 0755);
    }
    char draft[] = "draft-XXXXXX";
    char *bytes = malloc(member.size + 1);
    int descriptor = mkstemp(draft);
    FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "wb");
    if (!bytes || !file ||
        ZSTD_decompress(bytes, member.size, packed, member.packed_size) != member.size ||
        fwrite(bytes, 1, member.size, file) != member.size || fchmod(descriptor, 0755) != 0 ||
        fclose(file) != 0 || rename(draft, member.path) != 0) {
        perror(member.path);
        unlink(draft);
        exit(1);
    }
    free(bytes);
}

int main(int count, char **words)
{
    if (count != 3)
        return 2;
    size_t size;
    char *bytes = read_whole(words[0], &size);
    struct archive_trailer trailer;
    char hash[33];
    memcpy(&trailer, bytes + size - sizeof trailer, sizeof trailer);
    hash_archive(bytes, size - sizeof trailer.hash, hash);
    if (strcmp(hash, words[2]) != 0) {
        fputs("the archive was damaged on its way\n", stderr);
        exit(1);
    }
    if (chdir(words[1]) != 0 || (mkdir(hash, 0755), chdir(hash)) != 0)
        fail(words[1]);
    struct archive_member member;
    for (size_t at = trailer.first_member; at < size - sizeof trailer; at += member.packed_size) {
        memcpy(&member, bytes + at, sizeof member);
        at += sizeof member;
        write_member(member, bytes + at);
    }
    free(bytes);
    return 0;
}
