#include "launch/claim.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <limits.h>
#include <netdb.h>
#include <string.h>
#include <unistd.h>

#include "proto/array.h"

/* Marks the host name of an agent that is itself on the master. */
#define OWN_HOST " @"

/* False for loopback, which is left out: it names another host to each that reads it. */
static bool add_address(char **claim, const struct sockaddr *address)
{
    const struct in_addr *four = &((const struct sockaddr_in *)address)->sin_addr;
    const struct in6_addr *six = &((const struct sockaddr_in6 *)address)->sin6_addr;
    bool is_four = address->sa_family == AF_INET;
    if (is_four ? ntohl(four->s_addr) >> 24 == IN_LOOPBACKNET || !four->s_addr
                : IN6_IS_ADDR_LOOPBACK(six))
        return false;
    char text[INET6_ADDRSTRLEN];
    gp_extend(claim, " %s",
              inet_ntop(address->sa_family, is_four ? (const void *)four : six, text, sizeof text));
    return true;
}

static void add_this_host(char **claim)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    gp_extend(claim, OWN_HOST "%s %s", host, host);
    struct ifaddrs *all = NULL;
    getifaddrs(&all);
    for (const struct ifaddrs *one = all; one; one = one->ifa_next)
        if (one->ifa_addr &&
            (one->ifa_addr->sa_family == AF_INET || one->ifa_addr->sa_family == AF_INET6))
            add_address(claim, one->ifa_addr);
    freeifaddrs(all);
}

char *gp_claim_make(const struct gp_launcher *launcher)
{
    char *claim = gp_format("%s", launcher->job);
    if (!*launcher->master)
        return claim;
    gp_extend(&claim, " %s", launcher->master);
    struct addrinfo *all = NULL;
    bool is_here = false;
    if (getaddrinfo(launcher->master, NULL, &(struct addrinfo){.ai_socktype = SOCK_STREAM}, &all))
        return claim;
    for (const struct addrinfo *one = all; one; one = one->ai_next)
        is_here |= !add_address(&claim, one->ai_addr);
    freeaddrinfo(all);
    if (is_here)
        add_this_host(&claim);
    return claim;
}

/* Each of the two begins at a space. */
static bool same_word(const char *a, const char *b)
{
    size_t length = strcspn(a + 1, " ");
    return length == strcspn(b + 1, " ") && memcmp(a, b, length + 1) == 0;
}

bool gp_claim_matches(const char *ours, const char *theirs)
{
    size_t job = strcspn(ours, " ");
    if (strncmp(ours, theirs, job + 1) != 0)
        return false;
    const char *our_host = strstr(ours, OWN_HOST), *their_host = strstr(theirs, OWN_HOST);
    if (our_host && their_host) /* hosts may share an address, such as that of Docker's bridge */
        return same_word(our_host, their_host);
    for (const char *a = strchr(ours, ' '); a; a = strchr(a + 1, ' '))
        for (const char *b = strchr(theirs, ' '); b; b = strchr(b + 1, ' '))
            if (same_word(a, b))
                return true;
    return !ours[job];
}
