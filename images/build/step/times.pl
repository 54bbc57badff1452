# Gives what a command has written a time that follows from the root alone, and is later than that of every other
# file. So make and its like still see what is newer than what. The arguments are the time at which it started, and
# NUMBER and CACHES of step.sh.
use strict;

my ($started, $number, $caches) = @ARGV;
my @caches = split /\n/, $caches;

open my $table, '<', '/proc/self/mountinfo' or die "mountinfo: $!\n";
my %is_cache = map { $_ => 1 } @caches;
my @mounts = grep { !m{^/(dev|proc|sys)(/|$)} && $_ ne '/' } map { (split)[4] =~ s/\\([0-7]{3})/chr oct $1/ger } <$table>;
my $foreign = join '|', '(?!)', map { quotemeta } grep { !$is_cache{$_} } @mounts;
$foreign = qr{^(?:$foreign)(?:/|$)};

# An archive's files keep their own times, which are whole seconds. So does a time that the command has asked for.
my (%written, %is_file);
my $newest = 0;
open my $found, '-|', 'find', '/', @caches, qw{-xdev -type d ! -readable -prune -o ( -type f -o -newerct}, "\@$started", ')', '-printf', '%y %C@ %T@ %p\0'
  or die "find: $!\n";
$/ = "\0";
while (<$found>) {
  chop;
  my ($type, $changed, $time, $path) = split / /, $_, 4;
  if ($changed > $started && $time <= $changed && ($time >= int($started) - 1 || $time != int $time)) {
    ($written{$path}, $is_file{$path}) = ($time, $type eq 'f') if $path !~ $foreign;
  } elsif ($type eq 'f' && $time > $newest && $time < $started + 600 && $path !~ $foreign) {
    $newest = int $time;
  }
}
# These are what apt leaves with the date in it. The build's own runs of apt drop them too.
my @logs = grep { m{^/var/(log/(dpkg\.log|alternatives\.log|fontconfig\.log|apt/[^/]+)|cache/ldconfig/aux-cache)$} && unlink } keys %written;
# A later copy reads the time of /var/opt, so that what it replaces is newer still.
my %times = map { $_ => $newest + $number + 1 } '/var/opt', keys %written;
# The builder made its mount points before the command started.
for my $dir (@mounts, @logs) {
  $times{$dir} = $newest + $number + 1 while $dir =~ s{/[^/]*$}{} && $dir ne '';
}

sub text_of {
  local $/;
  open my $file, '<', shift or return '';
  return scalar <$file>;
}

my %projects = ('' => '');
sub project_of {
  my $dir = shift =~ s{/[^/]*$}{}r;
  return $projects{$dir} //= grep({ -f "$dir/$_" } qw(Makefile makefile GNUmakefile build.ninja Cargo.toml)) ? $dir : project_of($dir);
}

# A source that the command changed after it had built from it must stay the newer one. Files that are written
# with no pause between them, as by a checkout, are in no such order.
my %files;
push @{ $files{ project_of($_) } }, $_ for grep { $is_file{$_} } sort { $written{$a} <=> $written{$b} } keys %written;
delete $files{''};
while (my ($project, $files) = each %files) {
  my (%target, %prerequisite);
  for (map { split /\n/, text_of("$project/$_") } qw(Makefile makefile GNUmakefile)) {
    my ($targets, $prerequisites) = /^([^\t#=:][^#=:]*):(?!=)([^#;=]*)/ or next;
    $target{"$project/$_"} = 1 for split ' ', $targets;
    $prerequisite{"$project/$_"} = 1 for split ' ', $prerequisites;
  }
  my ($built) = (reverse(grep { /\.(o|rlib|rmeta)$/ } @$files), reverse grep { $target{$_} } @$files) or next;
  my @later = grep { $written{$_} > $written{$built} && !$target{$_} && ($prerequisite{$_} || /\.(c|cc|cpp|cxx|h|hh|hpp|rs|s|S)$/) } @$files;
  next if !@later || $written{ $later[0] } - $written{$built} < 0.02;
  $times{$_}++ for @later;
}

# Python's compiled file holds the time of its source, unless it was asked to hold a checksum.
for my $compiled (grep { $is_file{$_} } keys %written) {
  my ($dir, $module) = $compiled =~ m{^(.*)/__pycache__/([^/.]+)\.[^/]*\.pyc$} or next;
  my $source = "$dir/$module.py";
  exists $written{$source} && open(my $file, '+<', $compiled) or next;
  read $file, my $header, 12;
  my (undef, $flags, $of) = unpack 'V3', $header;
  next if !defined $of || $flags != 0;
  seek $file, 8, 0;
  print $file pack 'V', $of == int $written{$source} ? $times{$source} : 0;
  close $file;
}

# Perl itself cannot set the time of a link. A file that this user may not touch keeps its own.
my %by_time;
push @{ $by_time{ $times{$_} } }, $_ for keys %times;
open STDERR, '>', '/dev/null';
while (my ($time, $paths) = each %by_time) {
  open my $touch, '|-', qw(xargs -0 touch -c -h -d), "\@$time", '--' or die "xargs: $!\n";
  print $touch map { "$_\0" } @$paths;
  close $touch;
}
