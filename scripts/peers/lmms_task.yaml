task: peer
dataset_path: json
dataset_kwargs:
  data_files: {test: cases.jsonl}
test_split: test
output_type: generate_until
doc_to_messages: !function lmms_task.messages
doc_to_visual: !function lmms_task.visuals
doc_to_text: question
doc_to_target: answer
generation_kwargs: {max_new_tokens: 16, temperature: 0}
metric_list:
  - {metric: exact_match, aggregation: mean, higher_is_better: true}
