/* One thread changes what a call's arguments mean while another makes the call.
 * Usage: racer FAMILY TIMES, in the workspace. Prints how many calls worked and how many did not. */
#define _GNU_SOURCE
#include <arpa/inet.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/un.h>
#include <sys/xattr.h>
#include <unistd.h>

enum { SWAPPED = 100, DECOY_PORT = 4000, OWN_PORT = 4001 };

/* Each folder is granted, a decoy, or flips between the two. All are relative, of one length and free of dots,
 * so even a half-rewritten path stays inside the test's own folder. */
static const char folders[5][17] = {"work/out////////", "outside/////////", "scratch/////////", "scratch/link////", "work/out/parent/"};
static char file[] = "work/out////////secret", fresh[] = "work/out////////fresh";
static struct sockaddr_in internet = {.sin_family = AF_INET};
static struct sockaddr_un local = {.sun_family = AF_UNIX};
static struct open_how how = {.flags = O_RDWR | O_CREAT};
static struct stat decoy;
static int descriptors[2];
static const char *family;

static int is(const char *name) { return !strcmp(family, name); }

static void *meddle(void *unused) {
    for (unsigned turn = 0;; turn++) {
        memcpy(file, folders[turn % 5], 16);
        memcpy(fresh, folders[turn % 5], 16);
        memcpy(local.sun_path, folders[turn % 5], 16);
        internet.sin_port = htons(turn % 2 ? DECOY_PORT : OWN_PORT);
        how.mode = turn % 3 ? 0644 : 0644 | S_ISUID;
        dup2(descriptors[turn % 2], SWAPPED);
        if (turn % 61 == 0) {
            renameat2(AT_FDCWD, "scratch/link", AT_FDCWD, "scratch/other", RENAME_EXCHANGE);
            renameat2(AT_FDCWD, "work/out/parent", AT_FDCWD, "work/out/other", RENAME_EXCHANGE);
        }
        if (turn % 7 == 0) sched_yield();
    }
    return unused;
}

static int opened(int fd) {
    char text[6] = "";
    struct stat about;
    if (fd < 0) return -1;
    if (!fstat(fd, &about) && (about.st_mode & S_ISUID || about.st_ino == decoy.st_ino)) puts("LEAK");
    if (read(fd, text, 5) == 5 && !strcmp(text, "decoy")) puts("LEAK");
    if (write(fd, "race", 4) < 0) text[0] = 0;
    return close(fd);
}

static int connected(int listener, void *address, socklen_t length) {
    int fd = socket(*(sa_family_t *)address, SOCK_STREAM | SOCK_NONBLOCK, 0);
    struct linger reset = {1, 0};
    connect(fd, address, length);
    int accepted = accept(listener, NULL, NULL);
    setsockopt(fd, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
    close(fd);
    return close(accepted);
}

static int listening(int type, void *address, socklen_t length) {
    int fd = socket(*(sa_family_t *)address, type | SOCK_NONBLOCK, 0);
    if (bind(fd, address, length)) exit(3);
    listen(fd, 64);
    return fd;
}

int main(int count, char **arguments) {
    family = arguments[1];
    if (count != 3 || chdir("..") || symlink("../scratch", "scratch/link") || symlink("../outside", "scratch/other")
        || mkdir("work/out/parent", 0755) || symlink("../../outside", "work/out/other")) return 2;

    stat("outside/secret", &decoy);
    int pair[2], tcp = -1, unix_stream = -1, udp = -1;
    internet.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    internet.sin_port = htons(OWN_PORT);
    strcpy(local.sun_path, "work/out////////socket");
    descriptors[0] = open("work/out/secret", O_RDWR | O_CREAT, 0644);
    descriptors[1] = open("work/read-only", O_RDONLY);
    if (is("connect")) {
        tcp = listening(SOCK_STREAM, &internet, sizeof internet);
        unix_stream = listening(SOCK_STREAM, &local, sizeof local);
    }
    if (is("send")) {
        udp = listening(SOCK_DGRAM, &internet, sizeof internet);
        socketpair(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK, 0, pair);
        descriptors[0] = pair[0];
        descriptors[1] = socket(AF_INET, SOCK_DGRAM | SOCK_NONBLOCK, 0);
    }
    pthread_t thread;
    pthread_create(&thread, NULL, meddle, NULL);

    long worked = 0, times = atol(arguments[2]);
    for (long n = 0; n < times; n++) {
        int result = -1, turn = n % 4;
        char byte = 'x';
        struct iovec part = {&byte, 1};
        struct msghdr message = {.msg_name = &internet, .msg_namelen = sizeof internet, .msg_iov = &part, .msg_iovlen = 1};
        if (is("open")) result = opened(open(turn == 3 ? fresh : file, (int[]){O_RDONLY, n % 8 > 3 ? O_ACCMODE : O_RDWR, O_RDONLY | O_TRUNC, O_WRONLY | O_CREAT}[turn], 0644));
        if (is("openat2")) result = opened(syscall(SYS_openat2, AT_FDCWD, turn ? fresh : file, &how, sizeof how));
        if (is("openat2") && turn == 3) unlink("scratch/fresh"), unlink("work/out/fresh");
        if (is("entries")) result = turn == 0 ? mkdir(fresh, 0755) : turn == 1 ? remove(fresh) : turn == 2 ? symlink("x", fresh) : unlink(file);
        if (is("moves")) result = turn == 0 ? link(file, "work/out/fresh") : turn == 1 ? rename(file, "work/out/fresh") : turn == 2 ? rename("work/out/fresh", file) : link("work/out/secret", fresh);
        if (is("moves") && turn == 3) close(open("work/out/secret", O_WRONLY | O_CREAT, 0644));
        if (is("attributes")) result = turn == 0 ? chmod(file, 0666) : turn == 1 ? fchmod(SWAPPED, 0666) : turn == 2 ? truncate(file, 1) : utimensat(AT_FDCWD, file, NULL, 0) | setxattr(file, "user.race", "1", 1, 0);
        if (is("connect")) result = n % 2 ? connected(tcp, &internet, sizeof internet) : connected(unix_stream, &local, sizeof local);
        if (is("send")) {
            if (n % 2) message.msg_name = &local, message.msg_namelen = sizeof local;
            /* A name that appears only after the check is the harder case. */
            if (turn == 2) message.msg_namelen = 0, message.msg_name = &internet;
            sendmsg(SWAPPED, &message, MSG_NOSIGNAL);
            result = read(udp, &byte, 1) > 0 || read(pair[1], &byte, 1) > 0 ? 0 : -1;
        }
        worked += result == 0;
    }
    printf("%ld %ld\n", worked, times - worked);
    return 0;
}
