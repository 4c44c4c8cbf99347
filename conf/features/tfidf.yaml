# @package tfidf
# Sparse TF-IDF of word or character n-grams
_target_: tasklab.features.tfidf.Tfidf
analyzer: word  # or char
min_n: null  # 1 to 2 for words, 2 to 4 for characters
max_n: null
content_words_only: false  # true drops URLs, punctuation and English stop words
mask_content_words: false
min_texts: 2
max_features: 200000
