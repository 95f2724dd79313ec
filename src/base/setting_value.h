/* One setting's value, from text and to text. */
#ifndef BASE_SETTING_VALUE_H
#define BASE_SETTING_VALUE_H

#include "base/settings.h"

enum { VALUE_TEXT_BYTES = 512 };

/* An empty text is the default. */
strata_status value_parse(const struct setting *setting, const char *written, void *value);

/* Returns either `buffer` or a text that lives as long as the value. */
const char *value_format(const struct setting *setting, const void *value,
                         char buffer[VALUE_TEXT_BYTES]);

#endif
