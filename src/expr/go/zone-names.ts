// Intl provides a zone's long name, but not its abbreviation in the zone database.

/** Names whose abbreviation is their initials. */
const INITIALISM_NAMES =
  /^(?:(?:Eastern|Central|Mountain|Pacific|Atlantic|Newfoundland|Australian (?:Eastern|Central|Western)|New Zealand|China|Taipei|Japan|Korean?|India|Israel|Cuba|South Africa) (?:Standard|Daylight)|(?:Central|Eastern|Western) European Summer|British Summer|Irish Standard|Greenwich Mean|(?:Central|East|West) Africa) Time$/;

const IRREGULAR_ABBREVIATIONS: Record<string, string> = {
  'Coordinated Universal': 'UTC',
  'Central European Standard': 'CET',
  'Eastern European Standard': 'EET',
  'Western European Standard': 'WET',
  'West Africa Standard': 'WAT',
  'Alaska Standard': 'AKST',
  'Alaska Daylight': 'AKDT',
  'Hawaii-Aleutian Standard': 'HST',
  'Hawaii-Aleutian Daylight': 'HDT',
  'Mexican Pacific Standard': 'MST',
  'Mexican Pacific Daylight': 'MDT',
  Yukon: 'MST',
  'Moscow Standard': 'MSK',
  'Moscow Summer': 'MSD',
  'Taipei Standard': 'CST',
  'Taiwan Standard': 'CST',
  'Hong Kong Standard': 'HKT',
  'Pakistan Standard': 'PKT',
  'Philippine Standard': 'PST',
  'Western Indonesia': 'WIB',
  'Central Indonesia': 'WITA',
  'Eastern Indonesia': 'WIT',
  'Chamorro Standard': 'ChST',
  'American Samoa Standard': 'SST',
};

/** Zones with no customary abbreviation use their offset, such as `+0545` or `-03`. */
export function abbreviateZone(longName: string, offsetSeconds: number): string {
  if (offsetSeconds % 60 !== 0) return 'LMT';
  const abbreviation = IRREGULAR_ABBREVIATIONS[longName.replace(/ Time$/, '')];
  if (abbreviation) return abbreviation;
  if (INITIALISM_NAMES.test(longName)) return longName.replace(/[^A-Z]/g, '');
  return formatOffset(offsetSeconds, '-0700').replace(/00$/, '');
}

/** `layout` is an offset element, from `-07` to `-07:00:00`. */
export function formatOffset(offsetSeconds: number, layout: string): string {
  const seconds = Math.abs(offsetSeconds);
  const fields = [seconds / 3600, (seconds / 60) % 60, seconds % 60].map((field: number): string =>
    String(Math.floor(field)).padStart(2, '0'),
  );
  const layoutFields = fields.slice(0, layout.match(/\d\d/g)?.length);
  return (offsetSeconds < 0 ? '-' : '+') + layoutFields.join(layout.includes(':') ? ':' : '');
}
