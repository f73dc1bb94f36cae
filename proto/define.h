/* Builds a packed Definitions message, an item at a time. */
#ifndef GP_PROTO_DEFINE_H
#define GP_PROTO_DEFINE_H

#include "proto/frame.h"
#include "proto/gpuprof.pb-c.h"
#include "proto/record.h"

/* Appends a message that holds `item` as the only entry of a list. */
#define GP_DEFINE(packed, list, item)                                                              \
    do {                                                                                           \
        Gp__Definitions message = GP__DEFINITIONS__INIT;                                           \
        message.n_##list = 1;                                                                      \
        message.list = (__typeof__(*message.list)[]){item};                                        \
        gp_message_append(packed, &message.base);                                                  \
    } while (0)

void gp_define_identity(gp_bytes *packed, Gp__Identity *identity);
void gp_define_shape(gp_bytes *packed, uint32_t id, const struct gp_shape *given,
                     uint32_t unknowns);

#endif
