/* Drives a fuzz target without libFuzzer, blindly and repeatably:
 *
 *     fuzz_NAME [-seed=N] [-runs=N] [FILE | FOLDER]...
 *
 * Runs each input as it is, and then so many mutants of them. With no input it starts from noise.
 */
#include <glob.h>
#include <string.h>

#include "proto/file.h"
#include "tests/fuzz/fuzz.h"
#include "tests/unit/draw.h"

enum {
    MAX_BYTES = 1 << 17,
    MAX_NOISE_BYTES = 2048,
    MAX_MUTATIONS = 8,
};

typedef GP_ARRAY(gp_bytes) inputs;

size_t LLVMFuzzerMutate(uint8_t *data, size_t size, size_t max_size)
{
    size_t at = (size_t)draw((int64_t)size + 1);
    if (size < max_size && (at == size || !draw(8))) {
        memmove(data + at + 1, data + at, size++ - at);
        data[at] = (uint8_t)draw(256);
    } else if (at < size && !draw(8)) {
        memmove(data + at, data + at + 1, --size - at);
    } else if (at < size) {
        data[at] ^= (uint8_t)(draw(2) ? 1 << draw(8) : draw(256));
    }
    return size;
}

__attribute__((weak)) size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size,
                                                     __attribute__((unused)) unsigned seed)
{
    return LLVMFuzzerMutate(data, size, max_size);
}

static void add_inputs(inputs *all, const char *path)
{
    glob_t found;
    char *pattern = gp_format("%s/*", path);
    bool folder = glob(pattern, 0, NULL, &found) == 0;
    for (size_t i = 0; i < (folder ? found.gl_pathc : 1); i++) {
        struct gp_mapping file;
        struct gp_error err;
        if (!gp_file_map(folder ? found.gl_pathv[i] : path, &file, &err))
            exit(gp_error_report(&err));
        gp_bytes bytes = {0};
        gp_bytes_append(&bytes, file.data, file.size);
        GP_PUSH(*all) = bytes;
        gp_file_unmap(&file);
    }
    globfree(&found);
    free(pattern);
}

/* From a block of just its size, so that ASan sees any read past its end. */
static void run(const uint8_t *data, size_t size)
{
    uint8_t *exact = gp_alloc(size, 1);
    LLVMFuzzerTestOneInput(size ? memcpy(exact, data, size) : exact, size);
    free(exact);
}

static void run_mutant(const inputs *all)
{
    static uint8_t data[MAX_BYTES];
    const gp_bytes *parent = all->count ? &all->items[draw((int64_t)all->count)] : NULL;
    size_t size = parent ? GP_MIN(parent->count, sizeof data) : (size_t)draw(MAX_NOISE_BYTES);
    for (size_t i = 0; i < size; i++)
        data[i] = parent ? parent->items[i] : (uint8_t)draw(256);
    for (int64_t left = 1 + draw(MAX_MUTATIONS); left; left--)
        size = LLVMFuzzerCustomMutator(data, size, sizeof data, (unsigned)draw(UINT32_MAX));
    run(data, size);
}

int main(int argc, char **argv)
{
    inputs all = {0};
    uint64_t runs = 0;
    for (char **word = argv + 1; word < argv + argc; word++)
        if (strncmp(*word, "-runs=", 6) == 0)
            runs = strtoull(*word + 6, NULL, 10);
        else if (strncmp(*word, "-seed=", 6) == 0)
            draw_from(strtoull(*word + 6, NULL, 10));
        else
            add_inputs(&all, *word);
    GP_EACH (input, all)
        run(input->items, input->count);
    for (; runs; runs--)
        run_mutant(&all);
    GP_EACH (input, all)
        free(input->items);
    free(all.items);
    return 0;
}
