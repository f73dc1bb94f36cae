#include "aggregator/cli/metrics.h"

#include <arpa/inet.h>
#include <errno.h>
#include <microhttpd.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "aggregator/live/follower.h"
#include "aggregator/output/formats.h"
#include "proto/clock.h"
#include "proto/port.h"

#define PATH "/metrics"
#define REUSE_NS (500 * GP_MS) /* however often clients ask */

enum {
    NICENESS = 10, /* it shares a host with the job */
    MAX_CLIENTS = 64,
    IDLE_SECONDS = 10,
};

struct server {
    struct gp_follower *follower;
    struct gp_view view;
    int64_t stale_ns;
};

static bool refresh(struct server *server, struct gp_error *err)
{
    if (gp_clock_now() < server->stale_ns)
        return true;
    if (!gp_follower_refresh(server->follower, &server->view, err))
        return false;
    server->stale_ns = gp_clock_now() + REUSE_NS;
    return true;
}

/* Returns the status. */
static unsigned write_page(FILE *out, struct server *server, const char *method, const char *url)
{
    struct gp_error err;
    bool reads =
        strcmp(method, MHD_HTTP_METHOD_GET) == 0 || strcmp(method, MHD_HTTP_METHOD_HEAD) == 0;
    if (!reads || strcmp(url, PATH) != 0) {
        fputs("There is only GET " PATH "\n", out);
        return reads ? MHD_HTTP_NOT_FOUND : MHD_HTTP_NOT_IMPLEMENTED;
    }
    if (!refresh(server, &err)) {
        fprintf(out, "%s\n", err.text);
        return MHD_HTTP_SERVICE_UNAVAILABLE;
    }
    gp_output_prometheus(out, &server->view);
    return MHD_HTTP_OK;
}

static enum MHD_Result answer(void *server, struct MHD_Connection *connection, const char *url,
                              const char *method, const char *version, const char *upload,
                              size_t *upload_bytes, void **request)
{
    (void)version, (void)upload, (void)upload_bytes, (void)request;
    char *body = NULL;
    size_t size = 0;
    FILE *out = open_memstream(&body, &size);
    unsigned status = out ? write_page(out, server, method, url) : 0;
    struct MHD_Response *response =
        out && fclose(out) == 0 ? MHD_create_response_from_buffer(size, body, MHD_RESPMEM_MUST_COPY)
                                : NULL;
    free(body);
    if (!response)
        return MHD_NO;
    MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
                            "text/plain; version=0.0.4; charset=utf-8");
    enum MHD_Result result = MHD_queue_response(connection, status, response);
    MHD_destroy_response(response);
    return result;
}

static _Noreturn void serve(int listener, const char *folder, pid_t parent)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != parent)
        _exit(0);
    prctl(PR_SET_NAME, "gpuprof-metrics");
    setpriority(PRIO_PROCESS, 0, NICENESS);
    signal(SIGPIPE, SIG_IGN);
    gp_team_use_threads(1);
    const struct gp_run_options options = {.attempt = -1};
    struct server server = {.follower = gp_follower_new(folder, &options)};
    struct MHD_Daemon *daemon =
        MHD_start_daemon(MHD_USE_AUTO, 0, NULL, NULL, answer, &server, MHD_OPTION_LISTEN_SOCKET,
                         listener, MHD_OPTION_CONNECTION_LIMIT, (unsigned)MAX_CLIENTS,
                         MHD_OPTION_CONNECTION_TIMEOUT, (unsigned)IDLE_SECONDS, MHD_OPTION_END);
    while (daemon && MHD_run_wait(daemon, -1) == MHD_YES)
        continue;
    gp_say("the metrics' server has failed: %s", strerror(errno));
    _exit(1);
}

pid_t gp_metrics_start(const char *folder, const char *address, char **notice)
{
    struct gp_error err;
    struct sockaddr_in bound = {0};
    int listener = gp_port_listen(address, &bound, &err);
    pid_t parent = getpid(), server = -1;
    if (listener >= 0) {
        signal(SIGCHLD, SIG_DFL); /* so that the id stays the server's until it is waited for */
        server = fork();
        if (server == 0)
            serve(listener, folder, parent);
        if (server < 0)
            gp_fail(&err, "cannot fork: %s", strerror(errno));
        close(listener);
    }
    *notice = server < 0 ? gp_format("no metrics will be served: %s", err.text)
                         : gp_format("metrics at http://%s:%d" PATH, inet_ntoa(bound.sin_addr),
                                     ntohs(bound.sin_port));
    return GP_MAX(server, 0);
}

void gp_metrics_stop(pid_t server)
{
    if (server && kill(server, SIGKILL) == 0)
        TEMP_FAILURE_RETRY(waitpid(server, NULL, 0));
}
