-- The prepared works that will change a topic's history or retained value. They were routed before any subscription
-- that is made meanwhile, so that must wait for them before it reads its past or its seeds.
local Host = require('records.host')
local Records = require('records.records')

local PreparedPublishes = {}

local NAME = 'prepared-publishes'

-- By the id of each work, the version of the catalog at which it was prepared for each of its topics.
local function all()
  return Host.state.prepared and decoded(Records.get(NAME)) or {}
end

local function put(id, topics)
  local works = all()
  if not (topics or works[id]) then return end
  works[id] = topics
  Records.put(NAME, next(works) and pack(works) or false)
end

function PreparedPublishes.add(id, bursts)
  local topics = {}
  for _, burst in ipairs(bursts) do
    local options = burst[2] or NONE
    if (options.history or options.retain) and not options.copy then
      topics[options.topic] = Host.state.catalogVersion
    end
  end
  if next(topics) then put(id, topics) end
end

function PreparedPublishes.remove(id)
  put(id, nil)
end

function PreparedPublishes.any()
  return next(all()) ~= nil
end

-- Whether a burst retains on a topic whose prepared publish may have missed a subscription. That would get the burst
-- alone, and would be left with the older value if the prepared one came last.
function PreparedPublishes.would_be_overtaken(bursts)
  for _, topics in pairs(all()) do
    for _, burst in ipairs(bursts) do
      local version = (burst[2] or NONE).retain and topics[burst[2].topic]
      if version and version ~= Host.state.catalogVersion then return true end
    end
  end
  return false
end

local function bears_on(topics, behind)
  for topic in pairs(topics) do
    if (behind.exact and topic or topic:sub(1, #behind.prefix)) == behind.prefix then return true end
  end
  return false
end

-- The reply that puts off a question about the topics that `behind` names, if it must wait. When it is asked again,
-- only the `works` of that reply count, so that later ones cannot starve it.
function PreparedPublishes.put_off(behind)
  local works = {}
  for id, topics in pairs(behind and all() or NONE) do
    if (not behind.works or behind.works[id]) and bears_on(topics, behind) then works[id] = true end
  end
  return next(works) and { waitsFor = works }
end

return PreparedPublishes
