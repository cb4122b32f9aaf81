// Figures for sentences. Use the result within one expression: `in_words(ns).text`.
#pragma once

struct words {
    char text[48];
};

struct words in_words(double ns); // "1.25 ms"
