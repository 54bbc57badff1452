# relay pipes|terminal PROGRAM ARG...: runs PROGRAM, and ends when it does, with its status.
#
# msb ends a command only once nothing holds its output, and a server that PROGRAM starts in the
# background holds it for good. So PROGRAM gets pipes or a terminal of ours. A shell cannot tell
# when such a relay has passed on all that PROGRAM wrote, which is why this is perl.
my ($mode, @command) = @ARGV;
my $terminal = $mode eq 'terminal';
my @signals = qw(HUP INT QUIT TERM USR1 USR2);
my ($TCGETS, $TCSETS, $TIOCGWINSZ, $TIOCSWINSZ, $TIOCGPTN, $TIOCSPTLCK) = (0x5401, 0x5402, 0x5413, 0x5414, 0x80045430, 0x40045431);
delete $ENV{PERL_BADLANG};
$0 = 'msb-shell';    # so that `pkill -f` for the command does not find us
$SIG{$_} = sub { } for @signals;
binmode $_ for STDIN, STDOUT, STDERR;

sub must { $_[0] // die "msb-shell: $!\n" }
sub new_pipe { pipe my $reader, my $writer or must(undef); binmode $_ for $reader, $writer; ($reader, $writer) }

# copy passes on one read, or drops it if there is nowhere to write. It is false at the end of the input.
sub copy {
    my ($from, $to) = @_;
    my $count = sysread $from, my $data, 1 << 20;
    return $! == 4 unless defined $count;    # EINTR
    while ($to && length $data) {
        my $written = syswrite $to, $data;
        return 0 unless $written || $! == 4;
        substr $data, 0, $written // 0, '';
    }
    $count;
}

# relay waits once for any of the streams, each [FROM, TO], or for $also. It gives how many were
# ready, the time left, and whether $also was among them.
my @streams;
sub relay {
    my ($timeout, $also) = @_;
    my $bits = '';
    vec($bits, fileno $_, 1) = 1 for map($_->[0], @streams), $also // ();
    my ($ready, $left) = select $bits, undef, undef, $timeout;
    @streams = grep { !vec($bits, fileno $_->[0], 1) || copy(@$_) } @streams if $ready > 0;
    ($ready, $left, $ready > 0 && $also && vec $bits, fileno $also, 1);
}

my ($out, $err, $master, $tty);
if ($terminal) {
    must(sysopen($master, '/dev/ptmx', 2) || undef);
    binmode $master;
    ioctl $master, $TIOCSPTLCK, my $unlocked = pack 'i', 0;
    ioctl $master, $TIOCGPTN, my $number = pack 'i', 0;
    $tty = '/dev/pts/' . unpack 'i', $number;
    must(sysopen($out, $tty, 2) || undef);    # held from the start, or the master would read as ended
    my $settings = "\0" x 64;
    ioctl STDIN, $TCGETS, $settings and ioctl $master, $TCSETS, $settings;
    substr $settings, $_, 4, "\0" x 4 for 0, 4, 12;    # raw: no input, output or local flags
    ioctl STDIN, $TCSETS, $settings;
    ($SIG{WINCH} = sub { my $size = "\0" x 8; ioctl STDIN, $TIOCGWINSZ, $size and ioctl $master, $TIOCSWINSZ, $size })->();
    @streams = ([$master, \*STDOUT]);
} else {
    ((my $from_out, $out), (my $from_err, $err)) = (new_pipe(), new_pipe());
    @streams = ([$from_out, \*STDOUT], [$from_err, \*STDERR]);
    syswrite STDERR, "msb-shell-started $$\n";    # the process group that the caller signals
    # The first line of the input is the caller's padding.
    my $blank = '';
    until ($blank eq "\n") { last unless sysread(STDIN, $blank, 1) // $! == 4 }
}

my ($ended, $report) = new_pipe();
unless (must(fork)) {
    close $_->[0] for @streams;
    if ($terminal) {
        $SIG{$_} = 'DEFAULT' for qw(HUP WINCH);
        require POSIX;
        POSIX::setsid();
        open STDIN, '+<', $tty;
    }
    open STDOUT, '>&', $out;
    open STDERR, '>&', $err // $out;
    close $_ for $out, $err // ();
    my $program = must(fork);
    unless ($program) {
        exec { $command[0] } @command;
        my $missing = $! == 2;
        print STDERR "msb-shell: $command[0]: $!\n";
        exit($missing ? 127 : 126);
    }
    waitpid $program, 0;
    my $status = $? & 127 ? 128 + ($? & 127) : $? >> 8;    # msb would report a signal as 255
    close $_ for STDIN, STDOUT, STDERR;
    syswrite $report, chr $status;
    # When a terminal's first process ends, the others are hung up on. So it waits for its own hang-up.
    sleep while $terminal;
    exit;
}
close $_ for $out, $err // (), $report;
my $typist = $terminal && must(fork);
if ($terminal && !$typist) {
    1 while copy(\*STDIN, $master);
    exit;
}

1 until (relay(undef, $ended))[2];
sysread $ended, my $byte, 1;
my $status = length $byte ? ord $byte : 128 + 9;
kill KILL => $typist if $typist;
# All that PROGRAM wrote is waiting now. A moment more is for what trails it, such as >(tee log).
my $left = 0.3;
for (1 .. 100) {
    last unless @streams;
    (my $ready, $left) = relay($left);
    last unless $ready;
}
# What still runs must be able to write on.
if (@streams && !must(fork)) {
    close $_ for STDIN, STDOUT, STDERR;
    @streams = map [$_->[0]], @streams;
    relay(undef) while @streams;
    exit;
}
syswrite STDERR, "\0msb-shell-ended\n" unless $terminal;
exit $status;
