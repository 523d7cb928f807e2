package ocf

import (
	"cmp"
	"fmt"
	"io"
	"log/syslog"
	"net"
	"os"
	"time"
)

const syslogTimeout = 200 * time.Millisecond

var facilities = map[string]syslog.Priority{
	"daemon": syslog.LOG_DAEMON, "user": syslog.LOG_USER,
	"local0": syslog.LOG_LOCAL0, "local1": syslog.LOG_LOCAL1, "local2": syslog.LOG_LOCAL2, "local3": syslog.LOG_LOCAL3,
	"local4": syslog.LOG_LOCAL4, "local5": syslog.LOG_LOCAL5, "local6": syslog.LOG_LOCAL6, "local7": syslog.LOG_LOCAL7,
}

// Log writes where other agents write: to HA_LOGFILE and to syslog, and to
// stderr if neither takes the line. Logging never fails or stalls an action.
type Log struct {
	tag, file, facility string
	syslogSocket        string
	stderr              io.Writer
}

// NewLog returns the log that the environment asks for.
func NewLog(env Env, stderr io.Writer) *Log {
	return &Log{
		tag:          fmt.Sprintf("ovndb-servers(%s)[%d]", ASCII(env.Resource()), os.Getpid()),
		file:         cmp.Or(env("HA_LOGFILE"), env("HA_logfile")),
		facility:     cmp.Or(env("HA_LOGFACILITY"), env("HA_logfacility"), "none"),
		syslogSocket: "/dev/log",
		stderr:       stderr,
	}
}

// Infof logs a decision or a change.
func (l *Log) Infof(format string, args ...any) { l.write(syslog.LOG_INFO, "INFO", format, args) }

// Warnf logs something that an operator should look at.
func (l *Log) Warnf(format string, args ...any) { l.write(syslog.LOG_WARNING, "WARNING", format, args) }

// Errorf logs the failure of an action.
func (l *Log) Errorf(format string, args ...any) { l.write(syslog.LOG_ERR, "ERROR", format, args) }

func (l *Log) write(severity syslog.Priority, label, format string, args []any) {
	message := fmt.Sprintf("%s: %s: %s\n", l.tag, label, ASCII(fmt.Sprintf(format, args...)))
	now := time.Now()
	inFile := l.toFile(now.Format(time.StampMilli) + " " + message)
	if inSyslog := l.toSyslog(severity, now.Format(time.Stamp)+" "+message); !inFile && !inSyslog {
		fmt.Fprint(l.stderr, message)
	}
}

func (l *Log) toFile(line string) bool {
	if l.file == "" || l.file == "none" || l.file == os.DevNull {
		return false
	}
	f, err := os.OpenFile(l.file, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o640)
	if err != nil {
		return false
	}
	defer f.Close()
	_, err = f.WriteString(line)
	return err == nil
}

// toSyslog does without log/syslog's writer, which has no deadline.
func (l *Log) toSyslog(severity syslog.Priority, line string) bool {
	if l.facility == "none" {
		return false
	}
	conn, err := net.DialTimeout("unixgram", l.syslogSocket, syslogTimeout)
	if err != nil {
		return false
	}
	defer conn.Close()
	err = conn.SetDeadline(time.Now().Add(syslogTimeout))
	if err == nil {
		_, err = fmt.Fprintf(conn, "<%d>%s", cmp.Or(facilities[l.facility], syslog.LOG_DAEMON)|severity, line)
	}
	return err == nil
}
