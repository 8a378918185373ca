-- A node's batched call: apply its operations once, then return its outbox.
local Key = require('base.keys')
local Lone = require('flows.lone')
local Presence = require('flows.presence')
local Warmth = require('flows.warmth')
local Restart = require('lifecycle.restart')
local Saving = require('lifecycle.saving')
local Upkeep = require('lifecycle.upkeep')
local AdminOperations = require('calls.admin-operations')
local ClientOperations = require('calls.client-operations')
local MessageOperations = require('calls.message-operations')
local PartitionOperations = require('calls.partition-operations')
local Relay = require('calls.relay')
local ReplayOperations = require('calls.replay-operations')
local SessionOperations = require('calls.session-operations')
local Catalog = require('records.catalog')
local Host = require('records.host')
local Mail = require('records.mail')
local Node = require('records.node')
local Outbox = require('records.outbox')
local Server = require('records.server')

local Commands = {}

-- Adds the names of the records that the request will need, so that one command reads them all.
function Commands.list_records(request, names)
  names[#names + 1] = Node.record_name(request.node)
  for _, operation in ipairs(request.operations) do
    local name = operation[1]
    if name == 'settle' or name == 'flow' then
      local at = #names
      names[at + 1], names[at + 2] = operation[2], 'consumer:' .. operation[3]
    elseif name == 'send' or name == 'commit' then
      for _, burst in ipairs(operation[name == 'send' and 4 or 3]) do names[#names + 1] = burst[1][1] end
    end
  end
end

local function apply(operation)
  local name = operation[1]
  local operate = MessageOperations[name] or ClientOperations[name] or AdminOperations[name] or ReplayOperations[name]
    or SessionOperations[name] or PartitionOperations[name]
  local result = operate(unpack(operation, 2, 7))
  Upkeep.remove_finished()
  return result or false
end

-- Whether the node remembers a call, or an outbox entry, that this server does not.
local function is_ahead(node, request)
  local read = Outbox.position(request.cursor)
  return request.sequence > node.sequence + 1 or read > node.logged
    or (#request.operations == 0 and request.sequence > node.sequence)
    or (request.restarts ~= Host.state.restarts and read > (node.horizon or read))
end

local function status_of(node, request)
  if not node then return Restart.missed(request.joinedAt) and 'lost' or 'fenced' end
  if request.sequence < node.sequence then return 'fenced' end
  if is_ahead(node, request) then return 'lost' end
  local publishes = request.sequence > node.sequence and #request.topics > 0
  local is_behind = publishes and request.catalogVersion ~= Host.state.catalogVersion
  return is_behind and Catalog.outdates(request.catalogVersion, request.topics) and 'reroute' or 'ok'
end

-- Returns the results of the operations, and the failure of the work that follows them, if it failed.
local function work(node, request, is_new)
  local results = {}
  if node.hasSkipped then Presence.restore(node) end
  for index, operation in ipairs(is_new and request.operations or NONE) do
    results[index] = attempt(apply, operation)
  end
  if request.renew then Node.renew(node.id) end
  local failure = attempt(Upkeep.finish)
  local unsaved = Saving.contents()
  if failure or unsaved then
    Saving.doubt(failure or unsaved)
    for index = 1, #results do results[index] = failure or unsaved end
  end
  if is_new then
    node.sequence, node.changed = request.sequence, true
    Node.set_results(node, results)
  end
  return is_new and results or nil, failure or not is_new and unsaved
end

function Commands.exchange(request)
  -- Where Redis has refused both MULTI and MSET, this call still runs, and must change nothing.
  if request.staged and call('EXISTS', Key.staged .. request.staged) == 0 then return refusal('unstaged') end
  if request.dataId ~= Host.state.dataId then return { status = 'lost' } end
  if request.runId ~= Host.state.runId then Restart.notice(request.runId) end
  local node = Node.find(request.node)
  local status = status_of(node, request)
  if status == 'lost' or status == 'fenced' then return { status = status } end

  Node.called(node)
  Server.observe(request)
  local is_repeat = request.sequence == node.sequence
  local results, failure = work(node, request, status == 'ok' and not is_repeat)
  if failure then return refusal('internal', failure.subject) end
  -- A call that only reads waits for no fsync. One that is followed by WAIT must write something.
  if Host.changed or node.changed or request.replicated or Host.state.departures then
    Outbox.trim(node, request.cursor, request.renew or Host.state.departures)
    node.changed = true
  end

  local state = Host.state
  local result = {
    status = status, now = NOW, restarts = state.restarts, choresAt = state.choresAt, sweptAt = state.sweptAt,
    results = results or is_repeat and #request.operations > 0 and Node.results(node) or nil,
    discarding = state.discarding ~= nil or nil, defaults = request.renew and Host.defaults() or nil,
    catalog = request.catalogVersion ~= state.catalogVersion and Catalog.changes_since(request.catalogVersion) or nil,
  }
  result.handedOver = Lone.handedOver
  if state.owed then result.owed = state.owed end
  if state.reviewing or state.defining then
    result.adjustingSince = min((state.reviewing or NONE).since or NOW, state.defining or NOW)
  end
  if state.thawAt or Warmth.crowded then
    result.cold = { thawInMs = state.thawAt and state.thawAt - NOW, crowded = Warmth.crowded, brink = Warmth.brink }
  end
  if state.mail then result.mail = Mail.report() end
  Relay.read(node, request, result)
  return result
end

return Commands
