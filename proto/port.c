#include "proto/port.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "proto/wire.h"

enum {
    BACKLOG = 64
};

static char *with_host(const char *text)
{
    return gp_format("%s%s", strchr(text, ':') ? "" : "127.0.0.1:", text);
}

bool gp_port_check(const char *text, struct gp_error *err)
{
    char *whole = with_host(text);
    bool ok = whole[0] != '/' && gp_wire_check_address(whole, err);
    free(whole);
    return ok ||
           gp_misuse(err, "'%s' is not PORT or HOST:PORT, with a name or an IPv4 address", text);
}

int gp_port_listen(const char *text, struct sockaddr_in *bound, struct gp_error *err)
{
    struct gp_address address;
    char *whole = with_host(text);
    bool known = gp_wire_resolve(whole, &address, err);
    free(whole);
    if (!known)
        return -1;
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (fd >= 0 && setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0 &&
        bind(fd, (struct sockaddr *)&address.datagram, address.datagram_size) == 0 &&
        listen(fd, BACKLOG) == 0 &&
        getsockname(fd, (struct sockaddr *)bound, &(socklen_t){sizeof *bound}) == 0)
        return fd;
    gp_fail(err, "cannot listen on %s: %s", text, strerror(errno));
    if (fd >= 0)
        close(fd);
    return -1;
}
