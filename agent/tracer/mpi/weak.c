/* A program that takes MPI as optional may test a weak reference to MPI_Init. The loader has bound
 * it to our wrapper, so where there is no MPI it is set back to NULL before main() runs. */
#include <link.h>
#include <sys/mman.h>
#include <unistd.h>

#include "agent/tracer/mpi/wrappers.h"

struct tables {
    const ElfW(Rela) * relocations;
    size_t count, relative; /* the relative ones come first, and name no symbol */
    const ElfW(Sym) * symbols;
    const char *names;
};

static void *at(ElfW(Addr) address)
{
    return (void *)address; /* NOLINT(performance-no-int-to-ptr): the loader gives numbers */
}

static const ElfW(Phdr) * find_segment(const struct dl_phdr_info *object, ElfW(Word) type)
{
    for (size_t i = 0; i < object->dlpi_phnum; i++)
        if (object->dlpi_phdr[i].p_type == type)
            return &object->dlpi_phdr[i];
    return NULL;
}

static struct tables read_tables(const struct dl_phdr_info *object)
{
    struct tables tables = {0};
    const ElfW(Phdr) *dynamic = find_segment(object, PT_DYNAMIC);
    for (const ElfW(Dyn) *entry = dynamic ? at(object->dlpi_addr + dynamic->p_vaddr) : NULL;
         entry && entry->d_tag != DT_NULL; entry++) {
        /* The loader adds the base to these only if it can write to them. */
        ElfW(Addr) value = entry->d_un.d_ptr;
        const void *address = at(value < object->dlpi_addr ? value + object->dlpi_addr : value);
        if (entry->d_tag == DT_RELA)
            tables.relocations = address;
        else if (entry->d_tag == DT_RELASZ)
            tables.count = value / sizeof(ElfW(Rela));
        else if (entry->d_tag == DT_RELACOUNT)
            tables.relative = value;
        else if (entry->d_tag == DT_SYMTAB)
            tables.symbols = address;
        else if (entry->d_tag == DT_STRTAB)
            tables.names = address;
    }
    return tables;
}

static void clear(const struct dl_phdr_info *object, ElfW(Addr) slot)
{
    ElfW(Addr) page_bytes = (ElfW(Addr))getpagesize(), page = slot & -page_bytes;
    const ElfW(Phdr) *relro = find_segment(object, PT_GNU_RELRO);
    ElfW(Addr) start = relro ? object->dlpi_addr + relro->p_vaddr : 0;
    bool sealed =
        relro && page >= (start & -page_bytes) && page < ((start + relro->p_memsz) & -page_bytes);
    if (sealed && mprotect(at(page), page_bytes, PROT_READ | PROT_WRITE) != 0)
        return;
    *(void **)at(slot) = NULL;
    if (sealed)
        mprotect(at(page), page_bytes, PROT_READ);
}

static bool is_data(const struct dl_phdr_info *object, ElfW(Addr) offset)
{
    for (const ElfW(Phdr) *one = object->dlpi_phdr; one < object->dlpi_phdr + object->dlpi_phnum;
         one++)
        if (one->p_type == PT_LOAD && offset - one->p_vaddr < one->p_memsz)
            return one->p_flags & PF_W && offset % sizeof(void *) == 0;
    return false;
}

static int unbind(struct dl_phdr_info *object, size_t size, void *data)
{
    (void)size, (void)data;
    struct tables tables = read_tables(object);
    for (size_t i = tables.relative;
         tables.relocations && tables.symbols && tables.names && i < tables.count; i++) {
        const ElfW(Rela) *relocation = &tables.relocations[i];
        const ElfW(Sym) *symbol = &tables.symbols[ELF64_R_SYM(relocation->r_info)];
        if (symbol->st_shndx != SHN_UNDEF || ELF64_ST_BIND(symbol->st_info) != STB_WEAK)
            continue;
        const char *name = tables.names + symbol->st_name;
        ElfW(Addr) slot = object->dlpi_addr + relocation->r_offset;
        if (strncmp(name, "MPI_", 4) == 0 && is_data(object, relocation->r_offset) &&
            gp_mpi_is_unbacked(*(void **)at(slot), name))
            clear(object, slot);
    }
    return 0;
}

__attribute__((constructor)) static void unbind_weak_references(void)
{
    dl_iterate_phdr(unbind, NULL);
}
