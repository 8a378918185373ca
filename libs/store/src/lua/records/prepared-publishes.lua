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

-- The oldest version of the catalog that routed a prepared publish to the topic, unless that is the present one.
function PreparedPublishes.outdated_version(topic)
  local oldest = Host.state.catalogVersion
  for _, topics in pairs(Host.state.prepared and all() or NONE) do oldest = min(oldest, topics[topic] or oldest) end
  return oldest < Host.state.catalogVersion and oldest or nil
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
