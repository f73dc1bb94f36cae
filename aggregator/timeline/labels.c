#include "aggregator/timeline/labels.h"

#include <inttypes.h>
#include <string.h>

#include "aggregator/timeline/cursor.h"
#include "aggregator/timeline/words.h"

/* A name means this if it has one of the words, and otherwise only those that may go with them.
 * Under emit_nvtx, PyTorch adds ", sizes = []" to the program's own labels. */
static const struct {
    enum gp_label_meaning meaning;
    const char *words, *with;
} vocabulary[] = {
    {GP_MEANS_STEP, " step iteration iter batch minibatch timestep trainstep ",
     " train training profiler global main model time mini one run loop num sizes "},
    {GP_MEANS_UPDATE, " optimizer optimiser optim opt update ",
     " step weight weights parameter parameters param params apply sizes "},
    {GP_MEANS_FORWARD, " forward fwd ", " pass step model compute train sizes "},
    {GP_MEANS_BACKWARD, " backward bwd backprop ", " pass step model compute train loss sizes "},
};

/* The first that is in one of PyTorch's names counts. All other operators are the forward pass. */
static const struct {
    const char *part;
    enum gp_label_meaning meaning;
    bool tells_owner;
} pytorch_parts[] = {
    {"Optimizer.step#", GP_MEANS_UPDATE, true},
    {"Optimizer.zero_grad#", GP_MEANS_OPTIMIZER, true},
    {"aten::_foreach_", GP_MEANS_OPTIMIZER, true},
    {"aten::_amp_", GP_MEANS_OPTIMIZER, true},
    {"enumerate(DataLoader)#", GP_MEANS_DATA, true},
    {"autograd::", GP_MEANS_BACKWARD, true},
    {"ddp.reducer::", GP_MEANS_BACKWARD, true},
    {"_backward", GP_MEANS_BACKWARD, false},
    {"Backward", GP_MEANS_BACKWARD, false},
    {"DataParallel.", GP_MEANS_FORWARD, true},
    {"::", GP_MEANS_FORWARD, true},
    {GP_RANGE_SIZES "[[", GP_MEANS_FORWARD, true},
    {"nccl:", GP_MEANS_FORWARD, true},
    {"record_param_comms", GP_MEANS_FORWARD, true},
    {"Torch-Compiled Region", GP_MEANS_FORWARD, true},
    {"TorchDynamo ", GP_MEANS_FORWARD, true},
    {"CompiledF", GP_MEANS_FORWARD, true},
    {"triton_", GP_MEANS_FORWARD, true},
};

static const char *const library_domains[] = {"TSL",      "CCCL",  "CUB",   "NCCL",    "cuBLAS",
                                              "cuBLASLt", "cuDNN", "cuFFT", "NVSHMEM", "cuFile"};

static enum gp_label_meaning meaning_of(const char *name)
{
    for (size_t i = 0; i < GP_COUNT(vocabulary); i++) {
        bool found = false, foreign = false;
        struct gp_word word;
        for (const char *rest = name; gp_words_next(&rest, &word);) {
            bool telling = strstr(vocabulary[i].words, word.text);
            found |= telling;
            foreign |= !telling && !strstr(vocabulary[i].with, word.text);
        }
        if (found && !foreign)
            return vocabulary[i].meaning;
    }
    return GP_MEANS_NOTHING;
}

static bool is_pytorch_name(const char *name)
{
    size_t length = strcspn(name, ",0123456789"), suffix = strlen("Backward");
    if (length > suffix && strncmp(name + length - suffix, "Backward", suffix) == 0)
        return true;
    for (size_t i = 0; i < GP_COUNT(pytorch_parts); i++)
        if (pytorch_parts[i].tells_owner && strstr(name, pytorch_parts[i].part))
            return true;
    return false;
}

static enum gp_label_meaning pytorch_meaning(const char *name)
{
    for (size_t i = 0; i < GP_COUNT(pytorch_parts); i++)
        if (strstr(name, pytorch_parts[i].part))
            return pytorch_parts[i].meaning;
    return GP_MEANS_FORWARD;
}

static void classify(struct gp_label *label, const struct gp_source *source,
                     const struct gp_range *range, bool pytorch)
{
    const char *name = gp_source_borrow_name(source, range->name);
    const char *domain = gp_source_borrow_name(source, range->domain);
    name = name ? name : "";
    for (size_t i = 0; domain && i < GP_COUNT(library_domains); i++)
        if (strcmp(domain, library_domains[i]) == 0)
            label->owner = GP_LABEL_LIBRARY;
    bool is_operator = source->imported && domain && strcmp(domain, GP_RANGE_OPERATORS) == 0;
    if (label->owner == GP_LABEL_PROGRAM &&
        (is_operator ||
         (is_pytorch_name(name) && (pytorch || strstr(name, "Optimizer.") == name)))) {
        label->owner = GP_LABEL_PYTORCH;
        label->meaning = pytorch_meaning(name);
    } else if (label->owner == GP_LABEL_PROGRAM) {
        label->meaning = meaning_of(name);
    }
}

static void count(struct gp_label *label, const struct gp_range *range)
{
    if (!label->count++) {
        label->first_ns = range->start_ns;
        label->thread = range->thread;
        label->least_number = range->number;
    }
    label->marks += range->kind == GP_RANGE_MARK;
    label->time_ns = GP_MIN(GP_SANE_LIMIT, label->time_ns + (range->end_ns - range->start_ns));
    label->least_number = GP_MIN(label->least_number, range->number);
    label->most_number = GP_MAX(label->most_number, range->number);
}

/* The thread of the range that says most about the loop. PyTorch's backward pass has its own. */
static int64_t find_lead_thread(const struct gp_labels *labels)
{
    int64_t thread = labels->source->pid, best = 0;
    for (size_t id = 0; id < labels->source->names.count; id++) {
        const struct gp_label *label = &labels->by_name[id];
        int64_t weight = label->meaning == GP_MEANS_STEP     ? 3
                         : label->meaning == GP_MEANS_UPDATE ? 2
                                                             : label->meaning == GP_MEANS_BACKWARD;
        if (label->owner == GP_LABEL_PYTORCH && label->meaning == GP_MEANS_BACKWARD)
            weight = 0;
        if (weight > best) {
            best = weight;
            thread = label->thread;
        }
    }
    return thread;
}

void gp_labels_read(struct gp_labels *labels, const struct gp_source *source)
{
    *labels = (struct gp_labels){.source = source};
    if (!source->range_batches.count)
        return;
    bool pytorch = source->imported;
    GP_EACH (name, source->names)
        pytorch |= *name && strncmp(*name, "aten::", strlen("aten::")) == 0;
    labels->by_name = gp_alloc(source->names.count, sizeof *labels->by_name);
    struct gp_cursor *cursor = gp_cursor_new_ranges(source);
    for (struct gp_range range; gp_cursor_next_range(cursor, &range);) {
        struct gp_label *label = &labels->by_name[range.name];
        if (!label->count)
            classify(label, source, &range, pytorch);
        count(label, &range);
    }
    gp_cursor_free(cursor, NULL);
    labels->lead_thread = find_lead_thread(labels);
}

void gp_labels_free(struct gp_labels *labels)
{
    free(labels->by_name);
}

bool gp_label_counts_up(const struct gp_label *label)
{
    return label->meaning == GP_MEANS_STEP ||
           label->most_number - label->least_number >= GP_MAX(1, label->count / 2);
}

char *gp_label_text(const struct gp_source *source, int64_t name, int64_t number)
{
    const char *text = gp_source_borrow_name(source, name);
    if (number)
        return gp_format("%s%" PRId64, text ? text : "", number - 1);
    return gp_format("%s", text ? text : "(unnamed)");
}

char *gp_label_stem(const struct gp_source *source, int64_t name)
{
    char *text = gp_label_text(source, name, 0), *sizes = strstr(text, GP_RANGE_SIZES "[]");
    size_t length = sizes ? (size_t)(sizes - text) : strlen(text);
    bool framed = *text == '#'; /* as "## forward ##" is */
    while (!framed && length > 1 && strchr(" #_-=:", text[length - 1]))
        length--;
    text[length] = '\0';
    return text;
}
