"""What the names of columns usually mean, in English and a few other languages."""

import re
import unicodedata


def _set(text: str) -> frozenset[str]:
    return frozenset(text.split())


DATE = _set("date ds datum fecha data dt period periode periodo timestamp datetime time ts when")
PARTS = {
    "year": _set("year yr jahr annee an ano anno jaar"),
    "quarter": _set("quarter qtr quartal trimestre kwartaal"),
    "month": _set("month mon mth monat mois mes mese maand"),
    "week": _set("week wk woche kw kalenderwoche semaine semana settimana"),
    "day": _set("day tag jour dia giorno dag"),
    "hour": _set("hour hr time stunde uhrzeit zeit heure hora ora uur"),
}
CALENDAR = DATE.union(*PARTS.values(), _set("weekday dow wochentag"))
SALES = _set(
    "sales sale sold y target turnover revenue takings amount value total demand volume qty quantity units litres"
    " liters gallons gmv umsatz absatz menge erlos betrag ca chiffre ventes vente montant quantite ventas venta importe"
    " cantidad vendas quantidade valor vendite fatturato quantita omzet aantal"
)
# A number named like this is not what is sold, whatever else its name holds.
NOT_SALES = _set(
    "price prices preis prix precio preco prezzo prijs promo promotion discount markdown rabatt remise holiday open"
    " temp temperature rain weather rate ratio pct percent index cpi tax vat cost costs stock inventory plan budget"
    " forecast ly py prev previous last avg average per cap floor size area flag is spend"
)
SHOP = _set(
    "store stores shop branch outlet site location station filiale markt magasin tienda loja negozio winkel restaurant"
)
KEY = SHOP | _set(
    "id key code no nr num number sku item article artikel product produkt produit producto produto prodotto part dept"
    " department abteilung rayon category kategorie categorie categoria family brand series fuel grade region state"
    " country channel segment ean upc plu group"
)
TILL = _set("receipt invoice transaction txn ticket order basket bon beleg rechnung facture factura till line")
PERSON = _set("customer client kunde cashier card member user payment")
TOTAL = _set(
    "total totals totale totaal totaux subtotal sum summe gesamt gesamtergebnis gesamtsumme somme all 合計 合计 итого"
)
MONTHS = (
    "january januar janvier enero gennaio januari janeiro janner",
    "february februar fevrier febrero febbraio februari fevereiro",
    "march marz mars marzo maart marco mrz mrt",
    "april avril abril aprile",
    "may mai mayo maggio mei maio",
    "june juni juin junio giugno junho",
    "july juli juillet julio luglio julho",
    "august aout agosto augustus",
    "september septembre septiembre settembre setembro",
    "october oktober octobre octubre ottobre outubro",
    "november novembre noviembre novembro",
    "december dezember decembre diciembre dicembre dezembro",
)


def words(name: str) -> list[str]:
    """`Weekly_Sales (€)` and `weeklySales` both give weekly and sales."""
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    plain = "".join(c for c in unicodedata.normalize("NFKD", spaced) if not unicodedata.combining(c))
    return re.findall(r"[^\W\d_]+", plain.casefold())


def says(name: str, vocabulary: frozenset[str]) -> bool:
    return not vocabulary.isdisjoint(words(name))


def month_named(word: str) -> int | None:
    """The month whose name starts like this, if there is just one."""
    found = [m for m, names in enumerate(MONTHS, 1) if any(name.startswith(word) for name in names.split())]
    return found[0] if len(word) >= 3 and len(found) == 1 else None


def names_a_key(name: str) -> bool:
    """`store` and `StockCode` do, but not `store size`."""
    return words(name)[-1:] in (["id"], ["code"]) or (says(name, KEY) and not says(name, NOT_SALES))
