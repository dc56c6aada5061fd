# Task-adaptive tokenization (Liu et al., EMNLP 2023): a unigram model with BERT's ids, which can sample.
name: bert-task-adaptive
corpus: examples/data/medical-zh.txt
base: google-bert/bert-base-chinese
method: unigram
new_tokens: 300
unigram: {base_score: -50, rescore: han}
