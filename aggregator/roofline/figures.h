/* Numbers and units, as Nsight Compute or a spreadsheet writes them. */
#ifndef GP_ROOFLINE_FIGURES_H
#define GP_ROOFLINE_FIGURES_H

/* The decimal mark that this number must have been written with, '.' or ','; 0 if it does not tell.
 */
char gp_figure_find_mark(const char *text);

enum gp_figure_form {
    GP_FIGURE_PLAIN,
    GP_FIGURE_SCIENTIFIC,
    GP_FIGURE_AMBIGUOUS, /* as "1,280" is, with no mark to go by */
    GP_FIGURE_INVALID,
};

/* `mark` may be 0. */
enum gp_figure_form gp_figure_parse(const char *text, char mark, double *value);

/* What turns a value in this unit into bytes, cycles, instructions and seconds; NaN if the unit is
 * not known. */
double gp_figure_scale(const char *unit);

#endif
