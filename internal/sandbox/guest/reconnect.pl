# reconnect SECONDS: as root, ends each HTTPS connection that is open now, between two of its requests. The client
# takes that for a server's usual time limit, and connects again. A pause of half a minute counts as such a
# moment at first, and one of a second once SECONDS have passed.
use strict;
use Socket qw(sockaddr_family AF_INET AF_INET6 IPPROTO_TCP);
use constant { PIDFD_OPEN => 434, PIDFD_GETFD => 438, TCP_INFO => 11, ESTABLISHED => 1 };
# HTTP/2 answers a ping or opens its window with fewer bytes than this.
use constant SMALLEST_REQUEST => 60;

-d '/.msb' or die "this is not a guest of msb\n";
my $patience = shift;

# borrow gives another process's socket. It is held only for a moment, or the owner could not close it.
sub borrow {
    my ($connection) = @_;
    return if readlink("/proc/$connection->{pid}/fd/$connection->{fd}") ne $connection->{name};
    open(my $process, '<&=', syscall(PIDFD_OPEN, 0 + $connection->{pid}, 0)) or return;
    open(my $socket, '+<&=', syscall(PIDFD_GETFD, fileno $process, 0 + $connection->{fd}, 0)) or return;
    my $peer = getpeername $socket or return;
    return unless grep { $_ == sockaddr_family($peer) } AF_INET, AF_INET6;
    return unpack('x2 n', $peer) == 443 ? $socket : undef;
}

# stays reports whether a connection must be looked at again.
sub stays {
    my ($connection, $waited) = @_;
    my $socket = borrow($connection) or return 0;
    my ($state, $since_sent, $since_received, $sent) = unpack 'C @44 L @52 L @120 Q', getsockopt($socket, IPPROTO_TCP, TCP_INFO);
    return 0 if $state != ESTABLISHED;
    $connection->{asked} = $sent - $connection->{sent} >= SMALLEST_REQUEST if $sent != $connection->{sent};
    $connection->{sent} = $sent;
    my $awaits_answer = $connection->{asked} && $since_sent < $since_received;
    my $pause = ($since_sent < $since_received ? $since_sent : $since_received) / 1000;
    # No answer takes ten minutes to begin.
    return 1 if $pause < 1 || $pause < ($awaits_answer ? 600 : 30 * (1 - $waited / $patience));
    shutdown $socket, 2;
    return 0;
}

sub entries { opendir(my $dir, shift) or return; return grep { /^\d+$/ } readdir $dir }

my @open;
for my $pid (entries('/proc')) {
    for my $fd (entries("/proc/$pid/fd")) {
        my $name = readlink "/proc/$pid/fd/$fd";
        push @open, { pid => $pid, fd => $fd, name => $name } if $name =~ /^socket:/;
    }
}
exit if fork;
for (my $waited = 0; @open && $waited < 4 * $patience + 600; $waited += 0.5) {
    @open = grep { stays($_, $waited) } @open;
    select undef, undef, undef, 0.5;
}
