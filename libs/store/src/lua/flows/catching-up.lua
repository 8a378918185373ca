-- As a mailbox is opened, it takes the copies that it is owed; see `records/owed.lua`.
local Append = require('flows.append')
local LastValue = require('flows.last-value')
local Owed = require('records.owed')

local CatchingUp = {}

local function take(mailbox, priority, ...)
  local header = Append.owed(mailbox, priority, ...)
  if header and header.keys then LastValue.replace_earlier(mailbox, priority, header.keys) end
end

function CatchingUp.run(mailbox)
  Owed.pay(mailbox, take)
end

return CatchingUp
