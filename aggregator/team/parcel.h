/* Bytes on their way from one process of a team to another. One function can both pack and unpack
 * a thing, since carrying does whichever the parcel is open for. The processes run one program, so
 * structs travel as they lie in memory. */
#ifndef GP_TEAM_PARCEL_H
#define GP_TEAM_PARCEL_H

#include "proto/array.h"

/* All zeroes is an empty one, open for packing. */
struct gp_parcel {
    gp_bytes bytes;
    bool arrived; /* it is being unpacked */
    size_t taken;
};

void gp_parcel_carry(struct gp_parcel *parcel, void *data, size_t size);
#define GP_CARRY(parcel, thing) gp_parcel_carry(parcel, &(thing), sizeof(thing))

/* A GP_ARRAY, whose items replace those that it had. */
#define GP_CARRY_ARRAY(parcel, array)                                                              \
    do {                                                                                           \
        GP_CARRY(parcel, (array).count);                                                           \
        if ((parcel)->arrived && (array).count)                                                    \
            GP_RESERVE(array, (array).count);                                                      \
        gp_parcel_carry(parcel, (array).items, (array).count * sizeof *(array).items);             \
    } while (0)

/* Numbers that are added to those of the receiver. */
void gp_parcel_carry_sums(struct gp_parcel *parcel, void *numbers, size_t size);

#endif
