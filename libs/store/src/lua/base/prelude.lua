-- Every script starts with this file, whose locals all the other files can see.
-- KEYS[1] is the virtual host's `records` key. KEYS[2] never exists: naming it makes Redis Cluster refuse the whole
-- call during a slot migration, instead of failing it halfway.
-- ARGV[1] is the request in MessagePack. The other arguments are bodies, which the request names by their index.

-- A local is read faster than a global.
local ipairs, pairs, next, tonumber, unpack = ipairs, pairs, next, tonumber, unpack
local format, min, max = string.format, math.min, math.max
local call, pack, unpacked = redis.call, cmsgpack.pack, cmsgpack.unpack

local KEYS, ARGV, NOW

-- An empty table that nobody may change.
local NONE = {}

-- The open-ended work that one call may do. A unit is about ten microseconds.
local budget = {}

local function spend(units, bytes)
  budget.units, budget.bytes = budget.units - units, budget.bytes - (bytes or 0)
end

local function exhausted()
  return budget.units <= 0 or budget.bytes <= 0
end

-- Lua's own conversion rounds numbers of more than 14 digits.
local function digits(number)
  return format('%d', number)
end

local function decoded(packed)
  return packed and unpacked(packed) or nil
end

-- Runs a command on one key with any number of values, in slices, since `unpack` fails near 8,000.
local function call_over(command, key, values)
  for first = 1, #values, 1000 do call(command, key, unpack(values, first, min(first + 999, #values))) end
end

-- The values of any number of a hash's fields, with false for each that it lacks.
local function values_in(key, fields)
  local values = fields[1] and call('HMGET', key, unpack(fields, 1, min(1000, #fields))) or {}
  for first = 1001, #fields, 1000 do
    local more = call('HMGET', key, unpack(fields, first, min(first + 999, #fields)))
    for index = 1, #more do values[first + index - 1] = more[index] end
  end
  return values
end

local function refusal(code, subject, limit)
  return { refused = code, subject = subject, limit = limit }
end

-- The files are run once and serve many calls, for any virtual host. So whatever a file keeps between its functions
-- must be set anew, in a function that it gives to `per_call`.
local files, tables, resets = {}, {}, {}

local function require(file)
  tables[file] = tables[file] or files[file]()
  return tables[file]
end

local function per_call(reset)
  resets[#resets + 1] = reset
end

local function begin_call(keys, arguments)
  local clock = call('TIME')
  KEYS, ARGV, NOW = keys, arguments, clock[1] * 1000 + math.floor(clock[2] / 1000)
  budget.units, budget.bytes = 800, 8 * 1024 * 1024
  math.randomseed(tonumber(clock[2]))
  for index = 1, #resets do resets[index]() end
end

-- Redis keeps the writes of a script that fails, so an error in `act` becomes the outcome "unknown".
local function attempt(act, ...)
  local ok, result = pcall(act, ...)
  if ok then return result end
  return refusal('interrupted', type(result) == 'table' and result.err or result)
end
