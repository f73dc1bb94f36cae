#include "aggregator/timeline/words.h"

#include <ctype.h>
#include <string.h>

static bool is_letter(unsigned char c)
{
    return c >= 128 || isalpha(c);
}

bool gp_words_next(const char **text, struct gp_word *word)
{
    const unsigned char *at = (const unsigned char *)*text;
    size_t length = 0;
    while (*at && !is_letter(*at))
        at++;
    for (; is_letter(*at); at++) {
        if (length && isupper(*at) && (islower(at[-1]) || islower(at[1])))
            break;
        if (length < sizeof word->text - 3)
            word->text[++length] = (char)tolower(*at);
    }
    word->text[0] = word->text[length + 1] = ' ';
    word->text[length + 2] = '\0';
    *text = (const char *)at;
    return length > 0;
}

bool gp_words_meet(const char *text, const char *list)
{
    for (struct gp_word word; gp_words_next(&text, &word);)
        if (strstr(list, word.text))
            return true;
    return false;
}
