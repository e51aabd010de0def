"""A full-screen program: shows its size and the last event, and on `r` reads the file that it was given."""
import curses
import os
import sys


def main(window):
    event = "started"
    while True:
        rows, columns = window.getmaxyx()
        window.erase()
        window.addstr(0, 0, f"size {columns}x{rows} on {os.ttyname(0)}.")
        window.addstr(rows - 2, 4, "status bar", curses.A_REVERSE)
        window.addstr(2, 0, f"event: {event}")
        try:
            event = window.getkey()
            if event == "q":
                return 7
            if event == "r":
                event = open(sys.argv[1]).read().strip()
        except KeyboardInterrupt:
            event = "interrupt"
        except PermissionError:
            event = "refused"
        except curses.error:
            pass


sys.exit(curses.wrapper(main))
