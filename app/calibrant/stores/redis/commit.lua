-- Compare-and-set for one model. A script does not roll back, so every check comes first.
local model, index, marker, turn = KEYS[1], KEYS[2], KEYS[3], KEYS[4]
local name, expected, revision, meta, blobs = ARGV[1], ARGV[2], ARGV[3], ARGV[4], ARGV[5]
local writer, token, n_known = ARGV[6], ARGV[7], tonumber(ARGV[8])
local reserve_ms, marker_ms, receipt_ms = ARGV[9], ARGV[10], ARGV[11]
-- The remaining keys are receipts, and the remaining arguments their values.
local n_receipts = #KEYS - 4

-- A resent commit, whose first reply was lost. It writes again so that WAIT has something to
-- wait for on this connection.
if redis.call('GET', marker) == token then
  redis.call('SET', marker, token, 'PX', marker_ms)
  return 'applied'
end

local holder = redis.call('GET', turn)
if holder and holder ~= writer then
  return 'wait'
end

local current = redis.pcall('HGET', model, 'revision')
local damaged = false
if type(current) ~= 'string' or current == '' then
  damaged = redis.call('EXISTS', model) == 1
  current = damaged and 'damaged' or ''
end

local known = {}
-- In runs, since Lua cannot unpack many thousands.
for first = 5, #KEYS, 1000 do
  local receipts = redis.call('MGET', unpack(KEYS, first, math.min(first + 999, #KEYS)))
  for i = 1, #receipts do
    if receipts[i] then
      known[#known + 1] = {first + i - 6, receipts[i]}
    end
  end
end

if current ~= expected or #known ~= n_known then
  if reserve_ms ~= '0' then
    redis.call('SET', turn, writer, 'PX', reserve_ms)
  end
  return {current, damaged and {'', ''} or redis.call('HMGET', model, 'meta', 'blobs'), known}
end

if token ~= '' then
  if not redis.acl_check_cmd('SET', marker, token) then
    return redis.error_reply('NOPERM this user may not run SET')
  end
  -- Out of memory, Redis refuses only a script's first write, and never a DEL.
  if revision == '' then
    redis.call('ZREM', index, name)
    redis.call('DEL', model)
  elseif revision ~= current then
    if current == '' or damaged then
      redis.call('ZADD', index, 0, name)
    end
    if damaged then
      redis.call('DEL', model)
    end
    redis.call('HSET', model, 'revision', revision, 'meta', meta, 'blobs', blobs)
  end
  redis.call('SET', marker, token, 'PX', marker_ms)
  for i = 1, n_receipts do
    if ARGV[11 + i] ~= '' then
      redis.call('SET', KEYS[4 + i], ARGV[11 + i], 'PX', receipt_ms)
    end
  end
end
if holder then
  -- If this fails, the turn expires; the commit stands either way.
  redis.pcall('DEL', turn)
end
return 'applied'
