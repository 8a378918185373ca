-- Every file sees the locals of the prelude and of constants.ts.
std = 'lua51'
max_line_length = 120
read_globals = {
  'redis', 'cmsgpack', 'struct', 'KEYS', 'ARGV',
  'FORMAT', 'RUN_MESSAGES', 'ENVELOPE_HEAD_BYTES', 'BUNDLE_FROM_BYTES', 'MOST_COPIES', 'NODE_SILENCE_MS',
  'PAST',
  'format', 'min', 'max', 'call', 'pack', 'unpacked', 'NONE', 'spend', 'exhausted', 'digits', 'decoded',
  'call_over', 'values_in', 'refusal', 'per_call', 'attempt',
}
globals = { 'NOW', 'budget' }
files['libs/store/src/lua/base/prelude.lua'] = { ignore = { '211', '221', '231', '241' } }
