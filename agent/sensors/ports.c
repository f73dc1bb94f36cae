#include <math.h>
#include <net/if_arp.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "agent/sensors/probes.h"

#define RDMA "/sys/class/infiniband"
#define NET "/sys/class/net"

enum {
    MAX_PORTS = 64,
    RDMA_ACTIVE = 4,
    RDMA_WORD_BYTES = 4,
};

static struct gp_reading *add_port(gp_readings *readings, enum gp_port_kind kind)
{
    struct gp_reading *reading = &GP_PUSH(*readings);
    *reading = (struct gp_reading){.subject = GP_SUBJECT_PORT};
    gp_reading_set(reading, GP_SENSOR_PORT_KIND, kind);
    return reading;
}

static bool says(const char *folder, const char *file, const char *word)
{
    char *text = gp_sysfs_text("%s/%s", folder, file);
    bool same = text && strcmp(text, word) == 0;
    free(text);
    return same;
}

/* Of those that the driver has. The list ends with NULL. */
static int64_t add_up(const char *folder, const char *const *files)
{
    int64_t sum = -1;
    for (; *files; files++) {
        int64_t one = gp_sysfs_number("%s/%s", folder, *files);
        sum = one < 0 ? sum : gp_sysfs_add(GP_MAX(sum, 0), one);
    }
    return sum;
}

static int64_t read_words(const char *folder, const char *counter)
{
    int64_t words = gp_sysfs_number("%s/counters/%s", folder, counter);
    return words > INT64_MAX / RDMA_WORD_BYTES ? -1 : words * RDMA_WORD_BYTES;
}

static void read_rdma(gp_readings *readings, const char *device, const char *port)
{
    static const char *const errors[] = {"counters/symbol_error", "counters/port_rcv_errors",
                                         "counters/link_error_recovery", "counters/link_downed",
                                         NULL};
    char *folder = gp_format(RDMA "/%s/ports/%s", device, port);
    char *rate = gp_sysfs_text("%s/rate", folder); /* "2.5 Gb/sec (1X SDR)" */
    double gb_per_s = rate ? strtod(rate, NULL) : 0;
    int64_t state = gp_sysfs_number("%s/state", folder);
    struct gp_reading *reading = add_port(
        readings, says(folder, "link_layer", "Ethernet") ? GP_PORT_ROCE : GP_PORT_INFINIBAND);
    snprintf(reading->port, sizeof reading->port, "%s/%s", device, port);
    gp_reading_set(reading, GP_SENSOR_PORT_UP, state < 0 ? -1 : state == RDMA_ACTIVE);
    if (state == RDMA_ACTIVE && gb_per_s > 0 && gb_per_s < 1e9)
        gp_reading_set(reading, GP_SENSOR_PORT_RATE, llround(1000 * gb_per_s));
    gp_reading_set(reading, GP_SENSOR_PORT_SENT, read_words(folder, "port_xmit_data"));
    gp_reading_set(reading, GP_SENSOR_PORT_RECEIVED, read_words(folder, "port_rcv_data"));
    gp_reading_set(reading, GP_SENSOR_PORT_ERRORS, add_up(folder, errors));
    free(rate);
    free(folder);
}

static void read_ethernet(gp_readings *readings, const char *folder, const char *name)
{
    static const char *const errors[] = {"statistics/rx_errors", "statistics/tx_errors", NULL};
    struct gp_reading *reading = add_port(readings, GP_PORT_ETHERNET);
    snprintf(reading->port, sizeof reading->port, "%s", name);
    /* A port that was never brought up has no carrier to read. */
    bool up = gp_sysfs_number("%s/carrier", folder) > 0;
    int64_t rate = up ? gp_sysfs_number("%s/speed", folder) : -1;
    gp_reading_set(reading, GP_SENSOR_PORT_UP, up);
    gp_reading_set(reading, GP_SENSOR_PORT_RATE, rate > 0 ? rate : -1);
    gp_reading_set(reading, GP_SENSOR_PORT_SENT, gp_sysfs_number("%s/statistics/tx_bytes", folder));
    gp_reading_set(reading, GP_SENSOR_PORT_RECEIVED,
                   gp_sysfs_number("%s/statistics/rx_bytes", folder));
    gp_reading_set(reading, GP_SENSOR_PORT_ERRORS, add_up(folder, errors));
}

/* Bridges and bonds would count their ports' bytes again. */
static void read_all_ethernet(gp_readings *readings, const gp_strings *names, bool physical)
{
    GP_EACH (name, *names) {
        char *folder = gp_format(NET "/%s", *name), *device = gp_format("%s/device", folder);
        bool wanted = physical ? access(device, F_OK) == 0 : says(folder, "operstate", "up");
        if (wanted && readings->count < MAX_PORTS &&
            gp_sysfs_number("%s/type", folder) == ARPHRD_ETHER)
            read_ethernet(readings, folder, *name);
        free(device);
        free(folder);
    }
}

void gp_ports_read(gp_readings *readings)
{
    gp_strings devices = gp_sysfs_list(RDMA), interfaces = gp_sysfs_list(NET);
    GP_EACH (device, devices) {
        gp_strings ports = gp_sysfs_list(RDMA "/%s/ports", *device);
        GP_EACH (port, ports)
            if (readings->count < MAX_PORTS / 2)
                read_rdma(readings, *device, *port);
        gp_strings_free(&ports);
    }
    size_t before = readings->count;
    read_all_ethernet(readings, &interfaces, true);
    if (readings->count == before) /* as in a container */
        read_all_ethernet(readings, &interfaces, false);
    gp_strings_free(&devices);
    gp_strings_free(&interfaces);
}
