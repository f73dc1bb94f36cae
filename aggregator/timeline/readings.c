#include "aggregator/timeline/readings.h"

#include <stdio.h>

#include "proto/text.h"

static bool place(const struct gp_source *source, const struct gp_frame *frame,
                  struct gp_reading *reading)
{
    if (reading->end_ns > frame->sealed_ns)
        return false;
    reading->start_ns = gp_source_correct(source, reading->start_ns);
    reading->end_ns = gp_source_correct(source, reading->end_ns);
    char *clean = gp_text_clean(reading->port);
    int length = snprintf(reading->port, sizeof reading->port, "%s", clean);
    free(clean);
    return reading->end_ns > reading->start_ns && (size_t)length < sizeof reading->port;
}

uint64_t gp_readings_visit(const struct gp_source *source,
                           void (*visit)(void *context, const struct gp_reading *reading),
                           void *context)
{
    uint64_t invalid = 0;
    GP_EACH (frame, source->readings) {
        Gp__Readings *message = gp_stream_unpack(&source->stream, frame, &gp__readings__descriptor);
        invalid += !message;
        for (size_t i = 0; message && i < message->n_readings; i++) {
            struct gp_reading reading;
            if (gp_reading_unpack(&reading, message->readings[i]) && place(source, frame, &reading))
                visit(context, &reading);
            else
                invalid++;
        }
        gp_message_free(message);
    }
    return invalid;
}
