/* Uses MPI only if it is there, and says what each way of asking finds. */
#include <dlfcn.h>
#include <stdio.h>

extern int MPI_Init(int *argc, char ***argv) __attribute__((weak));
extern int MPI_Finalize(void) __attribute__((weak));

int main(void)
{
    printf("weak=%d dlsym=%d\n", MPI_Init != NULL, dlsym(RTLD_DEFAULT, "MPI_Init") != NULL);
    return MPI_Init ? MPI_Init(NULL, NULL) || MPI_Finalize() : 0;
}
