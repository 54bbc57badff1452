# Takes the random names and the times of the download out of the uv cache in the argument.
use strict;

chdir shift or exit;
my @paths = do { local $/ = "\0"; map { chop; $_ } sort `find . -path './archive-v*' -prune -o ! -type d -print0` };

# An unpacked wheel is named after the first link to it.
my %names;
for my $link (grep { -l } @paths) {
  my ($dir, $random) = readlink($link) =~ m{^(.*/archive-v\d+)/([\w-]+)$} or next;
  if (!$names{$random}) {
    local $ENV{LINK} = $link;
    $names{$random} = substr `printf %s "\$LINK" | sha256sum`, 0, length $random;
    my $archives = $dir =~ s{.*/}{}r;
    rename "$archives/$random", "$archives/$names{$random}" or die "$link: $!\n";
  }
  unlink $link;
  symlink "$dir/$names{$random}", $link or die "$link: $!\n";
}
my $random = join '|', '(?!)', map { quotemeta } keys %names;

# What uv has from a server ends in a record of the exchange, and then that record's length. The record is made of
# words. Its last time is that of the answer, and three optional ones come at a fixed distance before that.
sub without_times {
  my @words = unpack 'Q<*', shift;
  my @now = grep { abs($words[$_] - time) < 86400 && $words[ $_ - 1 ] != 1 } 1 .. $#words;
  @words[@now] = ($ENV{SOURCE_DATE_EPOCH}) x @now;
  my ($age, $date, $expires) = map { $now[-1] - $_ } 10, 8, 6;
  @words[ $age .. $expires + 1 ] = (0) x 6 if @now && $age >= 0 && $words[$date] == 1 && $words[$age] <= 1 && $words[$expires] <= 1;
  return pack 'Q<*', @words;
}

local $/;
for my $path (grep { /\.(http|rev|msgpack|rkyv)$/ && !-l } @paths) {
  open my $file, '+<', $path or die "$path: $!\n";
  my $content = <$file> =~ s/$random/$names{$&}/gr;
  my $length = unpack 'Q<', substr $content, -8;
  if ($length && $length % 8 == 0 && $length <= length($content) - 8) {
    substr($content, -8 - $length, $length) = without_times(substr $content, -8 - $length, $length);
  }
  seek $file, 0, 0;
  print $file $content;
  close $file or die "$path: $!\n";
}
