# Condenses the output of go test -v to a line per package, the whole output of
# packages that failed, and each skip with its reason. Exits 1 on a failure, on
# a skip, or if no test ran.

function show_held(    i) {
  for (i = 0; i < count; i++) print held[i]
  count = 0
}

BEGIN { count = 0 }

/^=== (RUN|PAUSE|CONT)/ { next }
/^ *--- PASS/ { passed++; next }
/^ *--- FAIL/ { failed++ }
/^ *--- SKIP/ { skipped++; noteworthy = 1 }
/^(ok |FAIL|\?  ) *\t/ {
  if (/^FAIL/) broken = 1
  if (/^FAIL/ || noteworthy) show_held()
  count = noteworthy = 0
  print
  fflush()
  next
}
{ held[count++] = $0 }

END {
  show_held()
  printf "%d passed, %d failed, %d skipped\n", passed, failed, skipped
  if (skipped) print "A skipped test is a failure here: add what it needs to ci/packages.txt."
  exit (broken || failed || skipped || !passed)
}
