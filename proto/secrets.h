/* Keeps secrets out of what a run records of its job, since runs are passed around. */
#ifndef GP_PROTO_SECRETS_H
#define GP_PROTO_SECRETS_H

#include "proto/array.h"

/* A copy with *** for whatever is spelt like a run's key, and for the value of an option or
 * variable that is named like a secret: --api-key VALUE, HF_TOKEN=VALUE. The caller frees it. */
GP_NONNULL char *gp_secrets_hide(const char *text);

#endif
