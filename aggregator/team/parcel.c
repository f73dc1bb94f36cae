#include "aggregator/team/parcel.h"

#include <assert.h>
#include <string.h>

void gp_parcel_carry(struct gp_parcel *parcel, void *data, size_t size)
{
    if (!parcel->arrived) {
        gp_bytes_append(&parcel->bytes, data, size);
    } else if (size) {
        assert(size <= parcel->bytes.count - parcel->taken);
        memcpy(data, parcel->bytes.items + parcel->taken, size);
        parcel->taken += size;
    }
}

void gp_parcel_carry_sums(struct gp_parcel *parcel, void *numbers, size_t size)
{
    for (int64_t *sum = numbers; size; size -= sizeof *sum, sum++) {
        int64_t more = *sum;
        GP_CARRY(parcel, more);
        *sum += parcel->arrived ? more : 0;
    }
}
