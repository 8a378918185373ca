-- Dead-letters a message that is in no mailbox, such as one that a plain subscriber gives up on.
local Burst = require('flows.burst')
local Elsewhere = require('flows.elsewhere')
local Move = require('flows.move')
local Queues = require('flows.queues')
local Duplicates = require('records.duplicates')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Partition = require('records.partition')
local Rules = require('records.rules')
local Server = require('records.server')

local HandingBack = {}

-- `message` has its `priority`, the `options` of a send and the index of its `body`. It goes to the dead-letter queue
-- that a rule gives the subscriber's `topic`, or else to the `usual` one. Returns how many dead letters it stored.
function HandingBack.dead_letter(topic, usual, message, death)
  local bytes, name = ARGV[message.body], Rules.settings_for({ topic = topic }).deadLetterQueue or usual
  if not message.wasStored then
    -- Thousands of subscribers may fail the same message, and one dead letter is enough.
    local key = 'handed-back:' .. redis.sha1hex(bytes) .. ' ' .. name
    if Duplicates.first_outcome(key) == true then return 0 end
    local is_new = not Mailbox.find('queue:' .. name) and Partition.owns('queue:' .. name)
    local refused = is_new and Queues.check_count(1) or Server.admit(#bytes)
    if refused then return refused end
    Duplicates.remember(key, true)
  end

  local traits = Burst.traits(message.options or NONE, false) or {}
  traits.death, death.at = death, NOW
  Move.into(Elsewhere.queue(name), { priority = message.priority, ends = { #bytes }, traits = traits, bytes = bytes })
  Host.count('deadLettered', 1)
  return 1
end

return HandingBack
