// Package manual has the tests that keep the README and docs true. They follow every link,
// generate the reference of commands from the binary's help, and run the commands that the
// README and the tutorial show.
//
// On those two pages, a fenced block is run as its language says:
//
//	sh        Each line is a command.
//	console   A line that begins with "$ " is a command, and the lines below it must appear in its
//	          output. The line "# terminal 2" returns to the output of that terminal's command.
//	yaml      If the first line is a comment such as "# site.yaml", the block is saved as that file.
//
// In a line of output, three dots stand for any text, and all runs of white space are alike. A
// command must end with status 0, unless its comment says otherwise:
//
//	# exits with 1    The command must end with that status.
//	# terminal 2      The page goes on once the command has said "ready" or has ended. The command
//	                  gets Ctrl-C when its terminal is next used, or at the end of the page.
//
// Each port on 127.0.0.1 is replaced by a free one. Commands of go are left to CI's other steps.
package manual
