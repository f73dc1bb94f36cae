#include "aggregator/collect/succession.h"

#include "proto/lobby.h"
#include "proto/reference.h"
#include "proto/wire.h"

bool gp_succession_is_open(const char *folder, bool on_its_host)
{
    int64_t pulse = gp_lobby_pulse(folder);
    if (!gp_lobby_is_abandoned(folder))
        return false;
    if (on_its_host || gp_reference_is_here(folder))
        return true;
    gp_clock_sleep(GP_LOBBY_PULSE_WAIT_NS);
    return gp_lobby_pulse(folder) == pulse;
}

int gp_succession_clear(const char *folder, int64_t share)
{
    char *contact = gp_lobby_read_contact(folder, share);
    if (!contact)
        return 0;
    contact[strcspn(contact, "\n")] = '\0';
    const char *colon = contact[0] == '/' ? NULL : strchr(contact, ':');
    int port = colon ? (int)strtol(colon + 1, NULL, 10) : 0;
    if (contact[0] == '/')
        gp_wire_remove_sockets(contact);
    free(contact);
    return port;
}
