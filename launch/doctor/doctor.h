/* gpuprof doctor: what can be traced here, found by doing as an agent would. */
#ifndef GP_DOCTOR_DOCTOR_H
#define GP_DOCTOR_DOCTOR_H

/* Gives the exit status. argv[0] is passed over. */
int gp_doctor_run(int argc, char **argv);

#endif
