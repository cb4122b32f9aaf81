// What nsys's known errors mean.
#pragma once
#include "base/text.h"

// Appends a sentence that quotes nsys, with the cause and the fix where they are known.
void explain_nsys_output(struct str output, struct text *explanation);
bool has_known_symptom(struct str output);
