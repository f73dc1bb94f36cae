#include "agent/vault.h"

#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

struct deposit {
    uint64_t source;
    struct {
        int ring, ledger;
    } files;
};
typedef GP_ARRAY(struct deposit) deposits;

union control {
    struct cmsghdr header;
    char bytes[CMSG_SPACE(2 * sizeof(int))];
};

bool gp_vault_open(struct gp_vault *vault)
{
    return socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0, vault->ends) == 0;
}

#define MESSAGE(deposit, control)                                                                  \
    {                                                                                              \
        .msg_iov = &(struct iovec){&(deposit).source, sizeof(deposit).source}, .msg_iovlen = 1,    \
        .msg_control = &(control), .msg_controllen = sizeof(control)                               \
    }

static bool put(const struct gp_vault *vault, struct deposit deposit)
{
    union control control = {.header = {.cmsg_len = CMSG_LEN(sizeof deposit.files),
                                        .cmsg_level = SOL_SOCKET,
                                        .cmsg_type = SCM_RIGHTS}};
    memcpy(CMSG_DATA(&control.header), &deposit.files, sizeof deposit.files);
    struct msghdr message = MESSAGE(deposit, control);
    return sendmsg(vault->ends[0], &message, MSG_NOSIGNAL) > 0;
}

/* Linux refuses to pass a descriptor once its user has more in queues than the sender's limit on
 * open files. Tracers and the job pass some too, so all vaults together take only half of that. */
static bool put_new(const struct gp_vault *vault, struct deposit deposit)
{
    struct rlimit files;
    getrlimit(RLIMIT_NOFILE, &files);
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_cur / 2, files.rlim_max});
    bool kept = put(vault, deposit);
    setrlimit(RLIMIT_NOFILE, &files);
    return kept;
}

static deposits take_all(const struct gp_vault *vault)
{
    for (deposits all = {0};;) {
        struct deposit deposit;
        union control control = {0};
        struct msghdr message = MESSAGE(deposit, control);
        if (recvmsg(vault->ends[1], &message, MSG_CMSG_CLOEXEC) <= 0)
            return all;
        memcpy(&deposit.files, CMSG_DATA(&control.header), sizeof deposit.files);
        if (control.header.cmsg_len == CMSG_LEN(sizeof deposit.files))
            GP_PUSH(all) = deposit;
    }
}

static void close_all(deposits *all)
{
    GP_EACH (deposit, *all) {
        close(deposit->files.ring);
        close(deposit->files.ledger);
    }
    free(all->items);
}

static struct gp_ledger *map_ledger(int file)
{
    struct gp_ledger *ledger =
        mmap(NULL, sizeof *ledger, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    return ledger == MAP_FAILED ? NULL : ledger;
}

struct gp_ledger *gp_vault_deposit(const struct gp_vault *vault, int ring, uint64_t source,
                                   pid_t pid)
{
    struct gp_ledger first = {.source = source, .pid = pid}, *ledger = NULL;
    int file = memfd_create("gpuprof-ledger", MFD_CLOEXEC);
    if (file < 0)
        return NULL;
    if (write(file, &first, sizeof first) == sizeof first &&
        put_new(vault, (struct deposit){source, {ring, file}}))
        ledger = map_ledger(file);
    close(file);
    return ledger;
}

void gp_vault_release(const struct gp_vault *vault, struct gp_ledger *ledger)
{
    if (!ledger)
        return;
    deposits all = take_all(vault);
    GP_EACH (deposit, all)
        if (deposit->source != ledger->source)
            put(vault, *deposit);
    close_all(&all);
    munmap(ledger, sizeof *ledger);
}

void gp_vault_inherit(const struct gp_vault *vault,
                      void (*adopt)(void *state, int ring, struct gp_ledger *ledger), void *state)
{
    deposits all = take_all(vault);
    GP_EACH (deposit, all)
        put(vault, *deposit);
    GP_EACH (deposit, all) {
        struct gp_ledger *ledger = map_ledger(deposit->files.ledger);
        if (ledger)
            adopt(state, deposit->files.ring, ledger);
    }
    close_all(&all);
}
