-- Writes what a call has changed. Redis does not undo a script that fails, so a step that fails must not keep the later
-- ones from recording what was applied.
local Filing = require('log.filing')
local Bundle = require('records.bundle')
local Consumer = require('records.consumer')
local Due = require('records.due')
local Duplicates = require('records.duplicates')
local Group = require('records.group')
local Host = require('records.host')
local Mailbox = require('records.mailbox')
local Node = require('records.node')
local Outbox = require('records.outbox')
local Owed = require('records.owed')
local Producer = require('records.producer')
local Records = require('records.records')

local Saving = {}

local CONTENTS = { Group, Bundle, Due, Mailbox, Owed, Outbox }
local THE_REST = { Producer, Duplicates, Node, Host, Records }

local function save_contents(mailbox)
  if mailbox.editedRuns then Filing.flush(mailbox) end
  if mailbox.known then Consumer.save(mailbox) end
end

local function save_each(modules, failure)
  for index = 1, #modules do failure = attempt(modules[index].save) or failure end
  return failure
end

local contents_saved
per_call(function() contents_saved = false end)

-- Saves all that bears on messages, once. Returns the refusal that says that the outcome is unknown, if a step failed.
function Saving.contents()
  if contents_saved then return nil end
  contents_saved = true
  local failure
  for _, mailbox in ipairs(Mailbox.edited) do
    if mailbox.editedRuns or mailbox.known then failure = attempt(save_contents, mailbox) or failure end
  end
  return save_each(CONTENTS, failure)
end

-- Makes a repeat of any of this call's sends get the `failure`, and not the outcome that it seemed to have.
function Saving.doubt(failure)
  Producer.doubt(failure)
  Duplicates.doubt(failure)
end

-- Saves all that is left, and returns as `contents` does.
function Saving.all()
  return save_each(THE_REST, Saving.contents())
end

return Saving
