/* A TCP port to serve on, given as [HOST:]PORT. Without a host it is loopback's. */
#ifndef GP_PROTO_PORT_H
#define GP_PROTO_PORT_H

#include <netinet/in.h>

#include "proto/error.h"

#define GP_PORT_METRICS_HELP "serve Prometheus metrics there (default host: 127.0.0.1)"

/* Checks the form, without looking the host up. */
GP_NODISCARD bool gp_port_check(const char *text, struct gp_error *err);

/* A listening socket that does not block, or -1. */
int gp_port_listen(const char *text, struct sockaddr_in *bound, struct gp_error *err);

#endif
