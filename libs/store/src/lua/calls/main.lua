-- Runs one command and saves what it changed. `contract/commands.ts` has the requests and results of all.
local Key = require('base.keys')
local CatchingUp = require('flows.catching-up')
local Places = require('lifecycle.places')
local Saving = require('lifecycle.saving')
local Exchange = require('calls.exchange')
local Histories = require('calls.histories')
local Inspect = require('calls.inspect')
local Membership = require('calls.membership')
local Offloading = require('calls.offloading')
local Post = require('calls.post')
local RetainedValues = require('calls.retained-values')
local Scan = require('calls.scan')
local Segments = require('calls.segments')
local Survey = require('calls.survey')
local Sweep = require('calls.sweep')
local Audit = require('records.audit')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Partition = require('records.partition')
local PreparedPublishes = require('records.prepared-publishes')
local Records = require('records.records')
local Schedules = require('records.schedules')

local Main = {}

local FILE_OF = {
  partitions = Post, raise = Post, collect = Post, deliver = Post,
  exchange = Exchange, join = Membership, leave = Membership, configure = Membership, scan = Scan,
  sweep = Sweep, schedulers = Sweep, announce_scheduler = Sweep, survey = Survey, connections = Survey,
  describe = Inspect, list = Inspect, browse = Inspect, rules = Inspect, overview = Inspect,
  schedule = Schedules, schedules = Schedules, audit = Audit,
  histories = Histories, read_history = Histories, cold_histories = Histories,
  plan_offloading = Offloading, read_page = Offloading, intend_segment = Offloading, swap_page = Offloading,
  end_offloading = Offloading, collect_segments = Offloading,
  take_thaws = Segments, thaw_page = Segments, report_segment = Segments, give_up_segment = Segments,
  stubs = Segments, crowding = Segments,
  retained_topics = RetainedValues, retained_values = RetainedValues,
}

-- Opens the virtual host, which a join makes where there is none. Returns the result of the call, if it cannot.
local function open(request)
  local stored = tonumber(Records.get('format'))
  if stored == FORMAT then return Host.open() end
  if stored then return refusal('newer-format', nil, stored) end
  if request.command == 'exchange' then return { status = 'lost' } end
  if Records.get('migration') or call('TYPE', Key.meta).ok == 'hash' then return refusal('older-format') end
  if request.command ~= 'join' then return refusal('no-host') end
  Host.create(request.node)
  Host.state.partition = request.partition
end

-- Sends a question `about` an address on to where it lies, or to home, which knows.
local function redirection(about)
  if not about or Partition.owns(about) then return nil end
  return { elsewhere = Partition.is_home() and (Places.get(about) or NONE).at or Partition.HOME }
end

function Main.run(request)
  local names = { 'format', 'clockOffsetMs', 'host', 'defaults' }
  if request.command == 'exchange' then Exchange.list_records(request, names) end
  Records.load(names)
  -- Only tests write the offset, so that they need not wait for time to pass.
  NOW = NOW + (Records.get('clockOffsetMs') or 0)
  local result = open(request) or redirection(request.about) or PreparedPublishes.put_off(request.behind)
  if result then return result end

  Mailbox.catch_up_with(CatchingUp.run)
  result = attempt(FILE_OF[request.command][request.command], request)
  local failure = Saving.all() or type(result) == 'table' and result.refused == 'interrupted' and result
  return failure and refusal('internal', failure.subject) or result
end

return Main
