"""crm-umkm: customers, products and contacts, named and not numbered. Tools and replies are in Indonesian prose."""

from collections.abc import Generator
from pathlib import Path
from random import Random

from phrases import AREAS, THINGS, detail

REGISTRY, PINS, PROGRAM = "pypi", ["crm-umkm==0.1.0", "mcp==1.9.4", "pydantic==2.11.7"], "crm-umkm"
MIX = {"add_pelanggan": 8, "edit_pelanggan": 8, "hapus_pelanggan": 4, "list_pelanggan": 12, "catat_interaksi": 9}
MIX |= {"riwayat_interaksi_pelanggan": 8, "tambah_produk": 10, "update_stok_produk": 8, "hapus_produk": 4}
MIX |= {"list_produk": 12, "cari_produk": 6, "notifikasi_stok_menipis": 5}
NAMES = ["Ani", "Budi", "Citra", "Dewi", "Eko", "Fajar", "Gita", "Hadi", "Indah", "Joko", "Lina", "Putra", "Sari"]


def prepare(folder: Path) -> None:
    """It starts with an empty database."""


def calls(rng: Random) -> Generator[tuple[str, dict], str, None]:
    people, products = [], []
    while True:
        move = rng.choices(list(MIX), list(MIX.values()))[0]
        is_about_products = "produk" in move or "stok" in move
        if not (products if is_about_products else people) and rng.random() < 0.85:
            move = "tambah_produk" if is_about_products else "add_pelanggan"
        new_person, new_product = " ".join(rng.sample(NAMES, 2)), f"{rng.choice(AREAS)} {rng.choice(THINGS)}".title()
        person = rng.choice(people) if people and rng.random() < 0.9 else new_person
        product = rng.choice(products) if products and rng.random() < 0.9 else new_product
        phone, stock = f"08{rng.randint(10**8, 10**9 - 1)}", rng.randint(0, 40)
        tier, shelf = rng.choice(["baru", "reguler", "grosir"]), rng.choice(["makanan", "minuman", "kerajinan"])
        arguments = {
            "add_pelanggan": {"nama": new_person, "no_hp": phone, "alamat": f"Jalan Melati {stock + 1}"}
            | {"tanggal_bergabung": f"2026-{rng.randint(1, 12):02}-15", "kategori": tier},
            "edit_pelanggan": {"nama": person, **rng.choice([{"no_hp_baru": phone}, {"kategori_baru": tier}])},
            "hapus_pelanggan": {"nama": person},
            "list_pelanggan": rng.choice([{}, {}, {"kategori": tier}]),
            "catat_interaksi": {"pelanggan": person, "jenis": rng.choice(["chat", "telepon"]), "catatan": detail(rng)},
            "riwayat_interaksi_pelanggan": {"pelanggan": person},
            "tambah_produk": {"nama": new_product, "kategori": shelf, "harga": 500 * rng.randint(1, 90), "stok": stock},
            "update_stok_produk": {"nama": product, "stok_baru": stock},
            "hapus_produk": {"nama": product},
            "list_produk": rng.choice([{}, {}, {"kategori": shelf}]),
            "cari_produk": {"keyword": rng.choice(product.split())},
        }
        people += [new_person] * (move == "add_pelanggan")
        products += [new_product] * (move == "tambah_produk")
        yield move, {"args": arguments[move]} if move in arguments else {"threshold": rng.choice([10, 20, 30])}
