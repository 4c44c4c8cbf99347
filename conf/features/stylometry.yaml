# @package stylometry
# Burstiness, lexical diversity, repetition, function words, punctuation, readability
_target_: tasklab.features.stylometry.Stylometry
groups: [burstiness, diversity, repetition, punctuation, readability, frequencies, function_words]
