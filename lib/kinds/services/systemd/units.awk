# Asks systemd about the units that are named as arguments, and about all that they stand for. It prints:
#
#   member UNIT        it stops with a named unit, or has no other reason to run
#   trigger UNIT       a socket, timer or the like that starts a member, and is listening
#   handler UNIT       it starts a member again after a failure
#   busy UNIT STATE    it is not at rest
#   cgroup PATH        where its processes are
#   upheld UNIT OTHER  OTHER starts it whenever it stops
#   absent NAME STATE  a name that systemd cannot start
#
# With `ahead` set, it also looks for whatever could start one of them later:
#
#   boots UNIT OTHER   OTHER starts it at boot
#   pulled UNIT OTHER  OTHER can start it at any time

BEGIN {
  PROPERTIES = "Id,LoadState,ActiveState,Job,ControlGroup,ExecStart,BusName,UnitFileState,Wants,Requires,Upholds," \
    "ConsistsOf,BoundBy,PropagatesStopTo,Triggers,TriggeredBy,WantedBy,RequiredBy,UpheldBy,OnFailure,OnSuccess"
  for (i = 1; i < ARGC; i++) names = names " " ARGV[i]
  learn(names)
  for (i = 1; i < ARGC; i++) {
    unit = id[ARGV[i]]
    if (fact[unit, "LoadState"] != "loaded") print "absent", ARGV[i], fact[unit, "LoadState"]
    add(unit)
  }
  for (i = 1; i <= count; i++) add_relatives(units[i])
  for (i = 1; i <= count; i++) report(units[i])
  if (ahead) for (i = 1; i <= count; i++) find_starters(units[i])
  exit
}

# One call describes all that are new, each in a block of lines, in the order asked.
function learn(list,    words, size, asked, total, command, line, key, block, done, i) {
  size = split(list, words, " ")
  for (i = 1; i <= size; i++) if (!(words[i] in id)) command = command " '" (asked[++total] = words[i]) "'"
  if (!total) return
  command = "systemctl show -p " PROPERTIES " --" command " && echo"
  while ((command | getline line) > 0) {
    if (line != "") {
      key = substr(line, 1, index(line, "=") - 1)
      block[key] = block[key] unquoted(substr(line, length(key) + 2))
      continue
    }
    # A command line may hold an empty line of its own.
    if (!("Id" in block)) continue
    id[asked[++done]] = id[block["Id"]] = block["Id"]
    for (key in block) fact[block["Id"], key] = block[key]
    split("", block)
  }
  close(command)
  if (done != total) exit 2
}

# In a list, a name that has a backslash comes in quotes, with the backslash doubled.
function unquoted(text,    at) {
  gsub(/"/, "", text)
  while (at = index(text, "\\\\")) text = substr(text, 1, at) substr(text, at + 2)
  return text
}

# Fills `found` with the units that these properties list, and returns how many.
function related(unit, properties, found,    keys, size, list, i) {
  size = split(properties, keys, " ")
  for (i = 1; i <= size; i++) list = list " " fact[unit, keys[i]]
  learn(list)
  return split(list, found, " ")
}

function add(unit) {
  if (!(unit in ours)) ours[units[++count] = unit] = 1
}

function add_relatives(unit,    found, size, i) {
  size = related(unit, "ConsistsOf BoundBy PropagatesStopTo Triggers TriggeredBy", found)
  for (i = 1; i <= size; i++) add(found[i])
  if (unit !~ /\.target$/ && fact[unit, "ExecStart"] !~ /^[{] path=[^ ]*\/true ;[^{]*$/) return
  # It does nothing itself. What another unit needs too is shared, and not its own.
  size = related(unit, "Wants Requires Upholds", found)
  for (i = 1; i <= size; i++) if (found[i] ~ /\.(service|socket|timer|path)$/ && !is_shared(found[i], unit)) add(found[i])
}

# The owner's other services may want it too, unless they are shared themselves. Any other target may not.
function is_shared(unit, owner,    found, size, siblings, i) {
  if ((unit, owner) in shared) return shared[unit, owner]
  shared[unit, owner] = 0
  siblings = " " fact[owner, "Wants"] " " fact[owner, "Requires"] " "
  size = related(unit, "WantedBy RequiredBy", found)
  for (i = 1; i <= size; i++) {
    if (found[i] in ours) continue
    if (found[i] ~ /\.target$/ || !index(siblings, " " found[i] " ") || is_shared(found[i], owner))
      return shared[unit, owner] = 1
  }
  return 0
}

function is_busy(unit) {
  return fact[unit, "ActiveState"] !~ /^(inactive|failed)$/ || fact[unit, "Job"] ~ /^[1-9]/
}

function is_trigger(unit) {
  return unit ~ /\.(socket|timer|path|automount)$/ && is_busy(unit)
}

function report(unit,    found, size, i) {
  if (fact[unit, "LoadState"] != "not-found" || is_busy(unit)) print (is_trigger(unit) ? "trigger" : "member"), unit
  if (is_busy(unit)) print "busy", unit, fact[unit, "ActiveState"]
  if (fact[unit, "ControlGroup"] != "") print "cgroup", fact[unit, "ControlGroup"]
  size = related(unit, "UpheldBy", found)
  for (i = 1; i <= size; i++) if (!(found[i] in ours) && is_busy(found[i])) print "upheld", unit, found[i]
  size = related(unit, "OnFailure OnSuccess", found)
  for (i = 1; i <= size; i++) {
    if (found[i] in ours || !restarts(found[i], unit)) continue
    if (ahead) print "pulled", unit, found[i]
    if (is_busy(found[i])) print "handler", found[i]
  }
}

# Most handlers only send a message. Nothing but its command line shows what one does.
function restarts(handler, unit,    line) {
  line = fact[handler, "ExecStart"]
  gsub(/> *[^ ;]+|https?:[^ ;]+|[^ ;]+\.(log|txt|json|conf)[ ;]/, " ", line)
  return line ~ /\/[^ ;]*restart|(systemctl|service)( [^ ;]+)* ([a-z-]*re)?start[ ;]/ ||
    index(" " fact[handler, "Wants"] " " fact[handler, "Requires"] " ", " " unit " ")
}

function find_starters(unit,    found, size, cause, line, file, i) {
  learn("default.target")
  size = related(unit, "WantedBy RequiredBy UpheldBy", found)
  for (i = 1; i <= size; i++) if (cause = root_of(found[i])) print cause, unit, found[i]
  # A link that was made without a reload is not among the dependencies yet.
  if (!size && fact[unit, "TriggeredBy"] == "" && is_enabled(unit)) print "boots", unit, id["default.target"]
  file = "/usr/share/dbus-1/system-services/" fact[unit, "BusName"] ".service"
  if (fact[unit, "BusName"] != "" && (getline line < file) > 0) print "pulled", unit, file
}

function is_enabled(unit,    command, state) {
  command = "systemctl is-enabled -- '" unit "'"
  command | getline state
  close(command)
  return state ~ /^enabled/
}

# Follows what wants a unit, up to the boot or to something that fires by itself.
function root_of(unit,    found, size, i) {
  if (unit in ours) return ""
  if (unit in root) return root[unit]
  if (unit == id["default.target"] || unit ~ /\.device$/) return "boots"
  root[unit] = is_trigger(unit) ? "pulled" : ""
  size = related(unit, "WantedBy RequiredBy BoundBy UpheldBy TriggeredBy", found)
  for (i = 1; i <= size && !root[unit]; i++) root[unit] = root_of(found[i])
  return root[unit]
}
