/* The words in the name of a range or a kernel. */
#ifndef GP_TIMELINE_WORDS_H
#define GP_TIMELINE_WORDS_H

#include <stdbool.h>

/* In lower case, and between spaces, so that strstr() finds it in a list such as " one two ". */
struct gp_word {
    char text[24];
};

/* Takes the next word of "TrainStep", "train_step" or "SGDStep". False at the end. */
bool gp_words_next(const char **text, struct gp_word *word);

/* Whether any word of the text is in the list. */
bool gp_words_meet(const char *text, const char *list);

#endif
