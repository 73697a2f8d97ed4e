// A disk that can fail, for LD_PRELOAD. It acts on files named ledger.db and ledger.db-wal.
//
// In the folder $DISK, NAME holds what has been synced, and NAME.dirty lists the ranges written
// since. The files "full", "failing", "hanging" and "read-only" switch a fault on while they exist.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define REAL(function) ((__typeof__(&function))dlsym(RTLD_NEXT, #function))

struct range {
    int64_t offset, length;
};

static const char *name_of_path(const char *path) {
    static const char *const names[] = {"ledger.db", "ledger.db-wal"};
    const char *slash = strrchr(path, '/');
    for (int i = 0; slash && i < 2; i++)
        if (!strcmp(slash + 1, names[i])) return names[i];
    return NULL;
}

static const char *name_of(int file) {
    char link[64], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 ? name_of_path(path) : NULL;
}

static int open_ours(const char *name, const char *suffix, int flags) {
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s%s", getenv("DISK"), name, suffix);
    return openat(AT_FDCWD, path, flags, 0600);
}

static int is_on(const char *fault) {
    int file = open_ours(fault, "", O_RDONLY);
    return file >= 0 && !close(file);
}

static int fail(int error) {
    errno = error;
    return -1;
}

int open64(const char *path, int flags, ...) {
    va_list rest;
    va_start(rest, flags);
    mode_t mode = va_arg(rest, mode_t);
    va_end(rest);
    if (name_of_path(path) && (flags & O_ACCMODE) != O_RDONLY && is_on("read-only"))
        return fail(EROFS);
    return REAL(open64)(path, flags, mode);
}

ssize_t pwrite64(int file, const void *data, size_t length, off64_t offset) {
    const char *name = name_of(file);
    if (name) {
        if (is_on("read-only")) return fail(EROFS);
        if (is_on("full")) return fail(ENOSPC);
        struct range range = {offset, (int64_t)length};
        int dirty = open_ours(name, ".dirty", O_WRONLY | O_CREAT | O_APPEND);
        if (write(dirty, &range, sizeof range) != sizeof range) abort();
        close(dirty);
    }
    return REAL(pwrite64)(file, data, length, offset);
}

// As on Linux, a failed sync marks its pages clean: they stay readable, and are never written.
static int sync_ours(int file, const char *name) {
    usleep(2000);  // A disk takes time, and a kill should often land in it.
    while (is_on("hanging")) usleep(2000);
    int failing = is_on("failing");
    int dirty = open_ours(name, ".dirty", O_RDWR | O_CREAT);
    int synced = open_ours(name, "", O_WRONLY | O_CREAT);
    char data[65536];
    struct range range;
    while (!failing && read(dirty, &range, sizeof range) == sizeof range) {
        ssize_t length = pread(file, data, (size_t)range.length, range.offset);
        if (REAL(pwrite64)(synced, data, (size_t)length, range.offset) != length) abort();
    }
    if (REAL(ftruncate64)(dirty, 0)) abort();
    close(dirty);
    close(synced);
    return failing ? fail(EIO) : 0;
}

int fsync(int file) {
    const char *name = name_of(file);
    return name ? sync_ours(file, name) : REAL(fsync)(file);
}

int fdatasync(int file) { return fsync(file); }

static void cut_synced(const char *name, off64_t length) {
    int synced = open_ours(name, "", O_WRONLY | O_CREAT);
    if (REAL(ftruncate64)(synced, length)) abort();
    close(synced);
}

int ftruncate64(int file, off64_t length) {
    const char *name = name_of(file);
    if (name) cut_synced(name, length);
    return REAL(ftruncate64)(file, length);
}

int unlink(const char *path) {
    const char *name = name_of_path(path);
    if (name && is_on("read-only")) return fail(EROFS);
    if (name) cut_synced(name, 0);
    return REAL(unlink)(path);
}
