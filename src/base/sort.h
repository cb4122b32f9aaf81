// Sorting that C libraries lack, or spell differently.
#pragma once
#include <stddef.h>

typedef int comparison(const void *left, const void *right, void *context);

// As glibc's qsort_r.
void sort_with(void *items, size_t count, size_t size, comparison *compare, void *context);
// As strcmp, but numbers compare by value: rank2 comes before rank10.
int compare_naturally(const char *left, const char *right);
